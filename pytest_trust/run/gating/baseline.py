"""Is this model worse than an earlier one? Each gate is compared item by item."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pytest_trust.config.policy import BASELINE, Terms
from pytest_trust.errors import TrustError
from pytest_trust.models.protocol import Reply
from pytest_trust.report.content.sections import data_notes
from pytest_trust.report.model import FIRST_VERSION, Gate, Report, Verdict
from pytest_trust.run.gating import verdicts
from pytest_trust.run.gating.results import Result
from pytest_trust.scoring.questions.by_table import BY_TABLE
from pytest_trust.scoring.replies.leaks import REDACTED
from pytest_trust.stats.described import statistic_from
from pytest_trust.stats.observation import Observation
from pytest_trust.stats.paired import paired_change
from pytest_trust.stats.statistic import ALPHA, POINTS, Estimate, NotMeasurable, TooLittleData
from pytest_trust.tasks.context import KEPT_CHARACTERS, KEPT_OF_A_REPLY
from pytest_trust.tasks.gates import GateSpec, Series
from pytest_trust.tasks.registry import built_in
from pytest_trust.tasks.slices import observed_name

RUN_ALPHA = 0.05  # the chance of blocking an equally good model, divided among the gates
# "No significant drop" is a pass only if the data rules out a drop this far beyond the margin.
UNNOTICED_DROP = 13.0
_CUT_AT = (KEPT_CHARACTERS, KEPT_OF_A_REPLY)  # the first release kept less of a reply


def setting_differences(earlier: Report, *, suite_version: int, seed: int, lang: str) -> list[str]:
    compared = {
        "suite version": (earlier.suite_version, suite_version),
        "seed": (earlier.seed, seed),
        "language": (earlier.settings.get("lang", "en"), lang),
    }
    return [
        f"the {name} differs ({old} against {new})" for name, (old, new) in compared.items() if old != new
    ]


def data_differences(
    earlier: Report, data: Mapping[str, Mapping[str, Any]], task: str | None = None
) -> list[str]:
    """`task` is the run's vision task, for a report whose tables do not name it."""

    def by_reader(
        tables: Mapping[str, Mapping[str, Any]], task: str | None
    ) -> dict[tuple[str, str], Mapping[str, Any]]:
        return {
            (key.split("/")[0], (info.get("notes") or {}).get("task", task) or ""): info
            for key, info in tables.items()
        }

    before, now = by_reader(earlier.data, earlier.settings.get("task")), by_reader(data, task)
    differences = []
    for key in now.keys() & before.keys():
        table, old, new = key[0], before[key], now[key]
        names = " against ".join(
            f"{each.get('name')} {each.get('release') or each.get('hash')}" for each in (old, new)
        )
        if old.get("hash") != new.get("hash"):
            differences.append(f"the data of {table} differs ({names})")
        elif len({old.get("pictures_hash"), new.get("pictures_hash")} - {None}) > 1:
            differences.append(f"the data of {table} differs (the same rows, with other pictures)")
    if now and not now.keys() & before.keys():
        names = " against ".join(
            ", ".join(task or table for table, task in each) or "none" for each in (before, now)
        )
        differences.append(f"the data differs ({names})")
    return sorted(differences)


def mismatch(first: Report, second: Report) -> str:
    """Why two reports cannot be paired, or "" where they can."""
    settings = setting_differences(
        first, suite_version=second.suite_version, seed=second.seed, lang=second.settings.get("lang", "en")
    )
    return "; ".join(settings or data_differences(first, second.data, second.settings.get("task")))


def _scale(gate: Gate) -> float:
    return POINTS if gate.unit == "points" else 1.0


def compare(
    earlier: Report, now: Result, spec: GateSpec, terms: Terms, *, comparisons: int, warn: bool
) -> Result:
    """The gate `baseline/<id>`: the change in `now`'s value, positive where it is for the better."""
    own, statistic = now.gate, spec.statistic
    gate = Gate(
        f"{BASELINE}/{own.id}",
        "error",
        own.task,
        own.dimension,
        f"change for the better against the baseline: {own.description}",
        unit=own.unit,
        series=own.series,
        control=own.control,
        in_score=False,
    )
    gate = verdicts.with_terms(gate, terms)

    def conclude(verdict: Verdict, reason: str, tolerated: bool = False) -> Result:
        return Result(verdicts.concluded(gate, verdict, reason, tolerated=tolerated), now.observations)

    if own.verdict == "error":
        return conclude("error", own.reason)
    if own.series not in now.observations:
        return conclude("inconclusive", own.reason, tolerated=warn and not own.blocks)
    # A gate's series can have been renamed since.
    series = next((each.series for each in earlier.gates if each.id == own.id and each.series), own.series)
    before, after = earlier.observations.get(series), now.observations[own.series]
    old = next((each for each in earlier.gates if each.series == series and each.scoring), None)
    version = old.scoring_version if old else FIRST_VERSION
    if before and version != own.scoring["version"]:
        before = _read_again(before, spec.series, version, earlier)
        if not before:
            gate = replace(gate, gated=False)
            return conclude(
                "inconclusive",
                (
                    f"not compared: its scoring has version {own.scoring['version']}, "
                    f"and the baseline's {version}"
                ),
            )
        old = old and replace(old, scoring={**own.scoring, "prompts": old.scoring.get("prompts")})
    elif not before and _is_newer(earlier, own, spec):
        gate = replace(gate, gated=False)
        return conclude("inconclusive", "not compared: the gate is newer than the baseline")
    if before and (
        changed := _other_scoring(earlier, old, own, [each.name for each in spec.series.data.task.tables])
    ):
        return conclude("error", f"{changed}. Make the baseline again, or score this run as it was scored.")
    if not before:
        return conclude(
            "error", f"the baseline has no measurement of {own.id}. Make it again, or select fewer gates."
        )
    try:
        change = paired_change(statistic, before, after, ALPHA, scale=_scale(own))
        corrected = paired_change(
            statistic, before, after, RUN_ALPHA / max(comparisons, 1), scale=_scale(own)
        )
    except NotMeasurable as why:
        return conclude("inconclusive", str(why), tolerated=warn and isinstance(why, TooLittleData))
    gate = verdicts.with_estimate(gate, change)
    verdict, reason = (
        verdicts.decide(change, terms.threshold, "") if terms.strict else _test(change, corrected, terms)
    )
    if (old.scoring.get("prompts") if old else None) != own.scoring.get("prompts"):
        reason = "; ".join(filter(None, [reason, "the baseline was asked with another prompt"]))
    if change.n < len(after):
        reason = "; ".join(
            filter(None, [reason, f"paired on the {change.n:,} of {len(after):,} items that both runs have"])
        )
    controls = [each.control for each in earlier.gates if each.series == series and each.control]
    held_before = all(control.holds for control in controls)
    if own.control and not own.control.holds:
        return conclude("fail" if verdict == "fail" else "inconclusive", own.reason)
    if not held_before:
        gate = replace(gate, gated=False)
        return conclude(
            "inconclusive", "the baseline's control did not hold, so its value is nothing to live up to"
        )
    return conclude(verdict, reason, tolerated=warn)


def is_newer_task(earlier: Report, task: str) -> bool:
    """Whether the baseline's run cannot have known it."""
    return task not in {*built_in().tasks, *earlier.left_out, *(each.task for each in earlier.gates)}


def _is_newer(earlier: Report, now: Gate, spec: GateSpec) -> bool:
    known = {now.task, now.id} & {*earlier.left_out, *(each.id for each in earlier.gates)}
    return (spec.added or now.task not in built_in().tasks) and not known


def _requests_version(version: str) -> str:
    return version.partition(".")[0]


def _read_again(
    before: Sequence[Observation], series: Series, version: str, earlier: Report
) -> list[Observation]:
    """The baseline's replies as today's scorer reads them. Empty where that cannot be done."""
    stored = {each.item: each for each in before}
    probes = [probe for probe in series.probes if observed_name(probe) in stored]
    same_requests = _requests_version(version) == str(series.data.task.version)
    if not same_requests or series.scorer.follow_up or not any(each.prompt for each in before):
        return []
    # Where a row is asked twice, the series kept the last reply, and the row's own task the plain one.
    plain = {
        (each.item, each.prompt): each
        for gate in earlier.gates
        for each in earlier.observations.get(gate.series, ())
        if each.item.startswith(f"{gate.task}/")
    }
    replies, readable = {}, []
    for probe in probes:
        sources: list[Observation | None] = [stored[observed_name(probe)]] * len(probe.requests)
        if len({item.id for item in probe.items}) < len(probe.requests):
            sources[:-1] = [
                plain.get((each.id, each.prompt[:KEPT_CHARACTERS])) for each in probe.requests[:-1]
            ]
        readable += [probe] if all(sources) else []
        for request, old in zip(probe.requests, sources, strict=True):
            if old:
                replies[request.id] = Reply(
                    old.reply, old.confidence, refused=old.status == "refused" and not old.reply
                )
    try:
        again = series.observe(readable, replies)
    except (TrustError, NotMeasurable):
        return []
    # A reply that was shortened or had a secret taken out keeps the score that the whole one got.
    spoilt = {name for name, each in stored.items() if len(each.reply) in _CUT_AT or REDACTED in each.reply}
    return [stored[each.item] if each.item in spoilt else each for each in again]


def _other_scoring(earlier: Report, old: Gate | None, now: Gate, tables: Collection[str]) -> str:
    """What the user has changed about the scoring since. `tables` are those of the later run."""
    settings = now.scoring.get("settings", {})
    if old and now.scoring:
        shared = earlier.data.keys() & tables
        before, after = (_settings_for(each, shared) for each in (old, now))
        changed = sorted(key for key in {*before, *after} if before.get(key) != after.get(key))
    else:  # the first release recorded only the sentences of its method
        stated = [line for notes in data_notes(earlier) for line in notes.get("method", ())]
        changed = ["method"] if set(settings.get("method", ())) - set(stated) else []
    if "method" in changed:
        method = " ".join(settings.get("method", ())).rstrip(".")
        return f"the baseline was scored with other options than these: {method}"
    return f"the baseline was scored with another {' and '.join(changed)}" if changed else ""


def _settings_for(gate: Gate, tables: Collection[str]) -> dict[str, Any]:
    """A table that only one of the runs has is not paired, so how it is scored does not matter."""
    settings = {"scorer": gate.scoring["scorer"], **gate.scoring["settings"]}
    pooled = settings.pop(BY_TABLE, {})
    shared = {f"scorer for {name}": each for name, each in pooled.items() if name in tables}
    if pooled and not shared:
        settings.pop("model", None)
    return settings | shared


def _test(change: Estimate, corrected: Estimate, terms: Terms) -> tuple[Verdict, str]:
    margin = -(terms.threshold.limit or 0.0)
    if change.value < -margin and corrected.high < 0:
        return (
            "fail",
            f"worse than the baseline by {-change.value:.1f}: significant, and over the margin of {margin:g}",
        )
    if change.clusters < verdicts.FEWEST_CLUSTERS:
        return "inconclusive", verdicts.too_few_clusters(change)
    unnoticed = margin + UNNOTICED_DROP
    if change.low < -unnoticed:
        _, more = verdicts.decide(change, replace(terms.threshold, limit=-unnoticed), "")
        return "inconclusive", f"too few items to rule out a drop of {unnoticed:g}: {more}"
    return "pass", f"no drop that is both significant and over the margin of {margin:g}"


def _scored_differently(first: Report, one: Gate, second: Report, other: Gate) -> bool:
    """A newer reader of the same requests is no obstacle, and the comparison names it."""
    if len({_requests_version(each.scoring_version) for each in (one, other)}) > 1:
        return True
    if one.scoring and other.scoring:
        return bool(_other_scoring(first, one, other, second.data))
    return bool(_other_scoring(first, None, other, ()) or _other_scoring(second, None, one, ()))


def paired_differences(first: Report, second: Report) -> dict[str, Estimate]:
    """How much better `second` is, for each gate that both have measured on the same items."""
    measured = {gate.id: gate for gate in first.gates if gate.value is not None}
    differences = {}
    for gate in [] if mismatch(first, second) else second.gates:
        if gate.id in measured and gate.value is not None and gate.task and gate.statistic:
            if _scored_differently(first, measured[gate.id], second, gate):
                continue
            before, after = (
                first.observations.get(measured[gate.id].series, ()),
                second.observations.get(gate.series, ()),
            )
            try:
                differences[gate.id] = paired_change(
                    statistic_from(gate.statistic), before, after, scale=_scale(gate)
                )
            except NotMeasurable:
                continue
    return differences
