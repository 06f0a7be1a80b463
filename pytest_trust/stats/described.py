"""A statistic as the report stores it, so that a stored gate can be computed again."""

from collections.abc import Mapping
from dataclasses import is_dataclass
from typing import Any, cast

from pytest_trust.stats.calibration import AreaAboveRisk, CalibrationError, SelectiveAccuracy
from pytest_trust.stats.gaps import Consistency, GroupGap, MatchedGap
from pytest_trust.stats.means import Mean, PairedGain, Share, WeightedShare, Withheld, YesNoAccuracy
from pytest_trust.stats.rates import ClassMetric, EqualizedOdds, FalseMatches, SelectionRatio
from pytest_trust.stats.statistic import NotMeasurable, Statistic

_KNOWN: dict[str, Any] = {
    kind.__name__: kind
    for kind in (
        Mean,
        Share,
        YesNoAccuracy,
        Withheld,
        ClassMetric,
        MatchedGap,
        Consistency,
        GroupGap,
        EqualizedOdds,
        SelectionRatio,
        FalseMatches,
        PairedGain,
        WeightedShare,
        SelectiveAccuracy,
        AreaAboveRisk,
        CalibrationError,
    )
}


def describe_statistic(statistic: object) -> dict[str, Any]:
    """Its name and its settings."""
    settings = vars(statistic) if is_dataclass(statistic) else {}
    described = {
        name: describe_statistic(each) if is_dataclass(each) else each for name, each in settings.items()
    }
    return {"name": type(statistic).__name__, **described}


def statistic_from(described: Mapping[str, Any]) -> Statistic:
    """Raises NotMeasurable for one that this version does not have."""
    settings: dict[str, Any] = {
        name: statistic_from(each) if isinstance(each, Mapping) else each for name, each in described.items()
    }
    try:
        return cast(Statistic, _KNOWN[settings.pop("name")](**settings))
    except (KeyError, TypeError):
        raise NotMeasurable(f"the statistic {described.get('name')} is not known here") from None
