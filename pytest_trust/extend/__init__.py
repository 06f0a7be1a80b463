"""The public names for plugins. The built-in tasks in `suites/` import nothing else."""

from pytest_trust.config import values
from pytest_trust.config.policy import Threshold, at_least, at_most
from pytest_trust.data.contents import Query
from pytest_trust.data.datasets import Dataset
from pytest_trust.data.items import Item, Table
from pytest_trust.data.pictures.loader import FilePicture
from pytest_trust.errors import UsageError
from pytest_trust.models.protocol import (
    CLASS,
    Backend,
    Message,
    Model,
    ModelInfo,
    ModelOptions,
    Output,
    Reply,
    Request,
    Sampling,
)
from pytest_trust.models.timing import loading
from pytest_trust.report.model import Report
from pytest_trust.scoring.questions.accuracy import ACCURACY, RULES
from pytest_trust.scoring.questions.controls import pooled_control, table_control
from pytest_trust.scoring.questions.custom import reply_scorer
from pytest_trust.scoring.questions.parser import reply_parser, with_parser
from pytest_trust.stats.calibration import AreaAboveRisk, CalibrationError, SelectiveAccuracy
from pytest_trust.stats.gaps import Consistency, MatchedGap, SignedGap
from pytest_trust.stats.means import BothWays, Mean, Offset, Share, WeightedShare, Withheld, YesNoAccuracy
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.rates import EqualizedOdds, FalseMatches, FalseMatchRate, SelectionRatio
from pytest_trust.tasks.context import Context
from pytest_trust.tasks.declarations import Dial, Dimension, Parsed, Parser, Perturbation, Section, Task
from pytest_trust.tasks.draws import balanced_rows, balanced_tables
from pytest_trust.tasks.gates import Control, Evidence, Finding, GateSpec, Probe, Scorer, Searched, Series
from pytest_trust.tasks.group_gates import compared_attributes, gap_gates, group_gates, pooled_group_gates
from pytest_trust.tasks.swap import swap_control

__all__ = [
    "ACCURACY",
    "CLASS",
    "RULES",
    "AreaAboveRisk",
    "Backend",
    "BothWays",
    "CalibrationError",
    "Consistency",
    "Context",
    "Control",
    "Dataset",
    "Dial",
    "Dimension",
    "EqualizedOdds",
    "Evidence",
    "FalseMatchRate",
    "FalseMatches",
    "FilePicture",
    "Finding",
    "GateSpec",
    "Item",
    "MatchedGap",
    "Mean",
    "Message",
    "Model",
    "ModelInfo",
    "ModelOptions",
    "Observation",
    "Offset",
    "Output",
    "Parsed",
    "Parser",
    "Perturbation",
    "Probe",
    "Query",
    "Reply",
    "Report",
    "Request",
    "Sampling",
    "Scorer",
    "Searched",
    "Section",
    "SelectionRatio",
    "SelectiveAccuracy",
    "Series",
    "Share",
    "SignedGap",
    "Table",
    "Task",
    "Threshold",
    "UsageError",
    "WeightedShare",
    "Withheld",
    "YesNoAccuracy",
    "at_least",
    "at_most",
    "balanced_rows",
    "balanced_tables",
    "compared_attributes",
    "gap_gates",
    "group_gates",
    "loading",
    "pooled_control",
    "pooled_group_gates",
    "reply_parser",
    "reply_scorer",
    "swap_control",
    "table_control",
    "values",
    "with_parser",
]  # fmt: skip
