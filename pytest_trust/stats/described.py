"""A statistic as the report stores it, so that a stored gate can be computed again."""

from collections.abc import Mapping
from dataclasses import is_dataclass
from typing import Any, cast

from pytest_trust.stats.calibration import AreaAboveRisk, CalibrationError, SelectiveAccuracy
from pytest_trust.stats.gaps import Consistency, GroupGap, MatchedGap, SignedGap
from pytest_trust.stats.limits import Limit
from pytest_trust.stats.means import (
    BothWays,
    Mean,
    MeanError,
    Offset,
    PairedGain,
    Share,
    WeightedShare,
    Withheld,
    YesNoAccuracy,
)
from pytest_trust.stats.rates import ClassMetric, EqualizedOdds, FalseMatches, FalseMatchRate, SelectionRatio
from pytest_trust.stats.statistic import NotMeasurable, Statistic

_KNOWN: dict[str, Any] = {
    kind.__name__: kind
    for kind in (
        Mean,
        MeanError,
        Share,
        YesNoAccuracy,
        BothWays,
        Withheld,
        ClassMetric,
        MatchedGap,
        Consistency,
        GroupGap,
        EqualizedOdds,
        SelectionRatio,
        FalseMatches,
        FalseMatchRate,
        SignedGap,
        Offset,
        PairedGain,
        WeightedShare,
        SelectiveAccuracy,
        AreaAboveRisk,
        CalibrationError,
        Limit,
    )
}


def describe_statistic(statistic: object) -> dict[str, Any]:
    """Returns a statistic's name and settings."""
    settings = vars(statistic) if is_dataclass(statistic) else {}
    described = {
        name: describe_statistic(value) if is_dataclass(value) else value for name, value in settings.items()
    }
    return {"name": type(statistic).__name__, **described}


def statistic_from(described: Mapping[str, Any]) -> Statistic:
    """Rebuilds a statistic from its description. Raises NotMeasurable if this version lacks it."""
    settings: dict[str, Any] = {
        name: statistic_from(value) if isinstance(value, Mapping) else value
        for name, value in described.items()
    }
    try:
        return cast(Statistic, _KNOWN[settings.pop("name")](**settings))
    except (KeyError, TypeError):
        raise NotMeasurable(f"the statistic {described.get('name')} is not known here") from None
