"""Checks that a stored report follows from its observations, and is about a given model."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

from pytest_trust.config.credentials import HIDDEN, scrubbed
from pytest_trust.errors import TrustError
from pytest_trust.models.custom.code import find_user_code
from pytest_trust.models.custom.hashing import WEIGHTS, weight_files
from pytest_trust.models.protocol import CHECKPOINTS, ModelInfo
from pytest_trust.models.resolve import ALIASES
from pytest_trust.models.weights.checkpoint import find_checkpoint
from pytest_trust.models.weights.files import ADAPTER_CONFIG, CONFIG
from pytest_trust.report.model import Gate, Report, plain
from pytest_trust.report.publish.destinations import Holdings, in_folder, on_the_hub
from pytest_trust.resources import installed
from pytest_trust.run.assemble import run_verdict
from pytest_trust.run.comparing.baseline import BaselineCheck
from pytest_trust.run.comparing.same_as import SameAsCheck
from pytest_trust.run.comparing.tripwires import BaselineTripwire
from pytest_trust.run.gating import verdicts
from pytest_trust.run.gating.check import Check
from pytest_trust.run.gating.custom import CustomCheck
from pytest_trust.run.gating.threshold import ThresholdCheck
from pytest_trust.run.gating.tripwire import TripwireCheck
from pytest_trust.stats.limits import STEPS
from pytest_trust.textfiles import file_hash

Recorded = Mapping[str, Any]  # a report's `model`


def kind_of(gate: Gate) -> type[Check]:
    if gate.is_tripwire:
        return BaselineTripwire if gate.key.comparison else TripwireCheck
    if gate.key.comparison:
        return BaselineCheck if gate.key.is_baseline or gate.unit == STEPS else SameAsCheck
    return ThresholdCheck if gate.task else CustomCheck


def _of_gate(report: Report, gate: Gate, earlier: Report | None, *, exact: bool) -> Iterator[str]:
    yield from kind_of(gate).verify(gate, report, earlier, exact=exact)
    must_block = gate.verdict != "pass" and verdicts.counts(gate)
    is_tolerated = (
        must_block and gate.verdict == "inconclusive" and report.settings.get("inconclusive") == "warn"
    )
    if gate.blocks != must_block and not is_tolerated:
        yield f"it is marked as {'' if gate.blocks else 'not '}blocking, with the verdict {gate.verdict}"


def is_of_this_version(report: Report) -> bool:
    return report.versions.get("pytest-trust") == installed("pytest-trust").get("pytest-trust")


def contradictions(report: Report, earlier: Report | None = None) -> list[str]:
    """Lists a report's contradictions. Of another version's, only values count: intervals may differ."""
    exact = is_of_this_version(report)
    problems = [
        f"{gate.id}: {problem}"
        for gate in report.entries
        for problem in _of_gate(report, gate, earlier, exact=exact)
    ]
    if report.verdict != (verdict := run_verdict(report.entries)):
        problems.append(f"the run's verdict is {report.verdict}, and its gates give {verdict}")
    if report.complete and (lost := set(report.selection) - {gate.id for gate in report.entries}):
        problems.append(f"{min(lost)} was selected, and is not among its gates")
    return problems


def require_consistent(report: Report, source: object) -> Report:
    if problems := contradictions(report):
        more = f" (and {len(problems) - 1:,} more)" if len(problems) > 1 else ""
        raise TrustError(f"{source} contradicts itself: {problems[0]}{more}. See: trust-eval verify")
    return report


def differences(then: Recorded, now: ModelInfo, spec: str, arguments: Mapping[str, str]) -> Iterator[str]:
    """Yields how `now` differs from the report's model. `spec` and `arguments`: --model and --model-arg."""
    backend, revision = then.get("backend"), str(then.get("revision") or "")
    if backend != now.backend and not {backend, now.backend} <= {*CHECKPOINTS}:
        yield f"the report is about {then.get('name')}, whose back end is {backend} and not {now.backend}"
    elif now.files:
        yield from _of_code(then, now)
    elif now.revision != revision and not (backend in CHECKPOINTS and _is_a_copy(then, now, spec)):
        yield f"the model's revision is {now.revision}, and the report's {revision}"
    else:
        # Settings that are not given follow from the machine, or are not in question.
        given = {*arguments, *(name.removeprefix("processor.") for name in arguments)}
        yield from _of_settings(then, now, given & now.settings.keys())


def why_not_held(then: Recorded, place: Holdings) -> str:
    """Returns why `place` lacks the report's weights, or "" if it has them or neither has any."""
    if then.get("backend") in CHECKPOINTS:
        return "" if _holds_the_checkpoint(then, place) else "its files are not those that were measured"
    measured = {PurePosixPath(name).name for name in then.get("files", {})} - {"code"}
    digests = {digest for name, digest in then.get("files", {}).items() if name != "code"}
    weights = [path for path in map(PurePosixPath, place.digests) if WEIGHTS.fullmatch(path.suffix)]
    at_the_top = [weight for weight in weights if len(weight.parts) == 1]
    if not measured:
        is_a_model = at_the_top or {CONFIG, ADAPTER_CONFIG} & place.digests.keys()
        return f"the report records no weights of {then.get('name')}" if is_a_model else ""
    same = {
        weight: place.digests[str(weight)]() in digests
        for weight in weights
        if weight in at_the_top or weight.name in measured
    }
    # Two fine-tuned models can share a shard.
    changed = [path.name for path in at_the_top if path.name in measured and not same[path]]
    if changed or not any(same.values()):
        return f"it does not hold the weights that were measured: {', '.join(changed or sorted(measured))}"
    return ""


def _repository(name: str, settings: Mapping[str, Any]) -> str:
    name = name.removeprefix("vllm:")
    return str(settings.get("repository") or ALIASES.get(name, name))


def _holds_the_checkpoint(then: Recorded, place: Holdings) -> bool:
    """Compares by files, so that an upload, a download and a commit of only the README all pass."""
    revision = str(then.get("revision")).partition(" on ")[0]
    if revision.startswith("sha256:"):
        return place.had(revision) or revision == _as_a_run_finds_it(place.folder)
    repository = _repository(str(then.get("name")), then.get("settings") or {})
    return revision == place.commit or place.had(on_the_hub(repository, revision).revision)


def _as_a_run_finds_it(folder: Path | None) -> str:
    """Returns a folder's revision as a run finds it: a trainer's checkpoint can use its parent's files."""
    with suppress(TrustError):
        return find_checkpoint(str(folder)).revision.partition(" on ")[0] if folder else ""
    return ""


def _is_a_copy(then: Recorded, now: ModelInfo, spec: str) -> bool:
    (revision, _, base), (_, _, base_then) = (
        str(name).partition(" on ") for name in (now.revision, then.get("revision"))
    )
    is_a_folder = revision.startswith("sha256:")
    if base != base_then:
        return False
    with suppress(TrustError):  # with the Hub out of reach, the revisions are all that is known
        folder = Path(spec.removeprefix("vllm:")).expanduser()
        place = in_folder(folder) if is_a_folder else on_the_hub(_repository(spec, now.settings), revision)
        return _holds_the_checkpoint(then, place)
    return False


def _of_code(then: Recorded, now: ModelInfo) -> Iterator[str]:
    if "files" not in then:
        yield "the report records no files of its model, so it cannot be shown to be about this one"
        return
    both = {*then["files"].values()} & {*now.files.values()}
    if changed := {name for side in (then["files"], now.files) for name in side if side[name] not in both}:
        yield f"the model differs from the report's in: {', '.join(sorted(changed))}"
    if _attribute(str(then.get("name"))) != _attribute(now.name):
        yield f"the report is about {then.get('name')}, and not about {now.name}"
    if now.revision and now.revision != then.get("revision"):
        yield f"the model's revision is {now.revision}, and the report's {then.get('revision') or 'none'}"
    before = then.get("settings") or {}
    names = (
        name for name in {*before, *now.settings} if not _has_moved(before.get(name), now.settings.get(name))
    )
    yield from _of_settings(then, now, set(names))


def _attribute(name: str) -> str:
    """Returns the name of the model's function or class, however its file was named."""
    if ":" not in name and (code := find_user_code(name)):  # an entry point
        return code.attribute
    return name.rpartition(":")[2]


def _has_moved(then: object, now: object) -> bool:
    """Whether two values name the same weights. The hashes in the report vouch for a path that is gone."""
    if then == now or not (isinstance(then, str) and isinstance(now, str)):
        return False
    before, after = ({*map(file_hash, weight_files(value, Path.cwd()))} for value in (then, now))
    return bool(after) and (before == after or not before)


def _of_settings(then: Recorded, now: ModelInfo, names: set[str]) -> Iterator[str]:
    for name in sorted(names):
        before, after = (then.get("settings") or {}).get(name), plain(scrubbed(now.settings)).get(name)
        if before != after and HIDDEN not in (before, after):
            was, given = ("not set" if value is None else repr(value) for value in (before, after))
            yield f"--model-arg {name} was {was} in the run, and is {given} here"
