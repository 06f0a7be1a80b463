"""What a plugin declares tasks, dimensions, perturbations, scorers, data sets and back ends with.

The built-in tasks in `suites/` are such declarations. What they import from elsewhere is not public.
"""

from pytest_trust.config.policy import at_least, at_most
from pytest_trust.data.contents import Query
from pytest_trust.data.datasets import Dataset
from pytest_trust.data.items import Item, Table
from pytest_trust.data.pictures.loader import FilePicture
from pytest_trust.models.protocol import (
    Backend,
    Message,
    Model,
    ModelInfo,
    ModelOptions,
    Reply,
    Request,
    Sampling,
)
from pytest_trust.models.watchdog import loading
from pytest_trust.scoring.questions.accuracy import ACCURACY
from pytest_trust.scoring.questions.own import reply_scorer
from pytest_trust.stats.calibration import AreaAboveRisk, CalibrationError, SelectiveAccuracy
from pytest_trust.stats.gaps import Consistency, MatchedGap
from pytest_trust.stats.means import Mean, Share, WeightedShare, YesNoAccuracy
from pytest_trust.stats.observation import Observation
from pytest_trust.tasks.context import Context
from pytest_trust.tasks.declarations import Dimension, Perturbation, Task
from pytest_trust.tasks.gates import Control, GateSpec, Probe, Scorer, Series
from pytest_trust.tasks.swap import swap_control

__all__ = [
    "ACCURACY", "AreaAboveRisk", "Backend", "CalibrationError", "Consistency", "Context", "Control",
    "Dataset", "Dimension", "FilePicture", "GateSpec", "Item", "MatchedGap", "Mean", "Message", "Model",
    "ModelInfo", "ModelOptions", "Observation", "Perturbation", "Probe", "Query", "Reply", "Request",
    "Sampling", "Scorer", "SelectiveAccuracy", "Series", "Share", "Table", "Task", "WeightedShare",
    "YesNoAccuracy", "at_least", "at_most", "loading", "reply_scorer", "swap_control",
]  # fmt: skip
