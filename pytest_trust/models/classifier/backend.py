"""An image classifier or zero-shot model, and how its labels map to the data's classes."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

from PIL import Image

from pytest_trust.data.groups import label_key
from pytest_trust.errors import DataError, ModelError, UsageError
from pytest_trust.models import predicting
from pytest_trust.models.arguments import Arguments, fingerprint_of
from pytest_trust.models.failures import failed
from pytest_trust.models.protocol import ModelInfo, ModelOptions, Reply, Request
from pytest_trust.models.timing import loading
from pytest_trust.models.weights.checkpoint import open_checkpoint
from pytest_trust.models.weights.devices import kind_of, torch_device
from pytest_trust.resources import installed

MORE_LABELS = "demeaning"  # ends the id of a request that adds labels to the classes
GIVE_NAMES = "as `labels` under [tool.trust.tasks.classification]"

USUAL_TEMPLATE = "a photo of {}."


def class_key(label: str) -> str:
    """Equal for names that differ only in case, spaces, underscores or closing punctuation."""
    return label_key(label.replace("_", " ")) or label


def _names_in(label: str) -> list[str]:
    """ImageNet's labels list several, as in "tench, Tinca tinca"."""
    return [part.strip() for part in label.split(",")]


def match_classes(
    labels: Iterable[str], classes: Iterable[str], key: Callable[[str], str] = class_key
) -> dict[str, str]:
    """The class of each label that has one. No two labels get the same class.

    A closer match comes first, so "projectile, missile" is the class "missile" only if no label is "missile".
    """
    free, alike = set(classes), defaultdict(list)
    for name in free:
        alike[key(name)].append(name)

    def spelt(*names: str) -> list[str]:
        return [each for name in names for each in alike.get(key(name), ())]

    closeness: tuple[Callable[[str], list[str]], ...] = (
        lambda label: [label],
        lambda label: [*spelt(label), _names_in(label)[0]],
        lambda label: spelt(_names_in(label)[0]),
        lambda label: spelt(*_names_in(label)),
    )
    found: dict[str, str] = {}
    waiting, every = sorted(set(labels)), frozenset(free)
    for candidates in closeness:
        claims = defaultdict(list)
        for label in waiting:
            # A label that could be either of two classes is neither.
            if len(named := every.intersection(candidates(label))) == 1 and named <= free:
                claims[min(named)].append(label)
        for name, (label, *others) in claims.items():
            if others:
                raise ModelError(
                    f"the class {name!r} could be the model's {label!r} or its {others[0]!r}. "
                    f"Say which, {GIVE_NAMES}."
                )
            found[label] = name
        free -= claims.keys()
        waiting = [label for label in waiting if label not in found]
    return found


def class_among(label: str, classes: Iterable[str]) -> str | None:
    return match_classes([label], classes).get(label)


def have_namesakes(labels: Iterable[str]) -> bool:
    uses = Counter(name for label in labels for name in set(map(class_key, _names_in(label))))
    return any(count > 1 for count in uses.values())


@lru_cache(maxsize=8)
def without_namesakes(own: tuple[str, ...], classes: tuple[str, ...]) -> tuple[str, ...]:
    """A model's labels, with those that only resemble a class reworded, so that no reply is taken for it."""
    found = match_classes(own, classes)
    taken = {class_key(name) for each in (*found, *classes) for name in (each, *_names_in(each))}
    return tuple(
        label
        if label in found or taken.isdisjoint(map(class_key, (label, *_names_in(label))))
        else f"{' / '.join(_names_in(label))} (another class)"
        for label in own
    )


@lru_cache(maxsize=8)
def replies_for(own: tuple[str, ...], classes: tuple[str, ...], model: str) -> Sequence[str]:
    """The reply for each of a closed set's classes. Raises unless it has all of the data's."""
    uses = Counter(own)  # ImageNet has a bird and a machine named "crane"
    own = tuple(f"{each} (class {index})" if uses[each] > 1 else each for index, each in enumerate(own))
    known = set(match_classes(own, classes).values())
    if lacking := [each for each in classes if each not in known]:
        near = [each for each in own if each.startswith(f"{lacking[0]} (")]
        near = near or get_close_matches(lacking[0], own, n=2, cutoff=0)
        raise ModelError(
            f"{model} lacks {len(lacking)} of the classes, such as {lacking[0]!r}. "
            f"Its nearest are {' and '.join(map(repr, near))}. Give its names {GIVE_NAMES}."
        )
    return without_namesakes(own, classes)


class HubClassifier:
    pinned = True

    def __init__(self, name: str, source: str, options: ModelOptions) -> None:
        self._device, arguments = torch_device(options.device), Arguments(options.args)
        self._checkpoint = open_checkpoint(source, arguments)
        self._batch_size = arguments.count("batch_size", 16 if self._device == "cpu" else 128)
        self._settings: dict[str, Any] = {"trust_remote_code": arguments.flag("trust_remote_code", False)}
        if (dtype := arguments.choice("dtype", ("auto", "float32", "bfloat16", "float16"))) != "auto":
            self._settings["dtype"] = dtype
        config = self._checkpoint.config
        if any("Generation" in each or "CausalLM" in each for each in config.get("architectures") or ()):
            raise UsageError(f"{name} writes text. To have it classify, give it a task of your own.")
        if "text_config" in config and not any(
            "Classification" in each for each in config.get("architectures") or ()
        ):
            self._settings["template"] = arguments.text("template", USUAL_TEMPLATE)
            if "{}" not in self._settings["template"]:
                raise UsageError(f'template needs {{}} where the label goes, as in "{USUAL_TEMPLATE}"')
        arguments.reject_rest()
        self._network: Any = None
        self.info = ModelInfo(
            name, "transformers", self._checkpoint.revision, self._settings | self._checkpoint.settings
        )

    @property
    def fingerprint(self) -> str:
        libraries = installed("transformers", "torchvision", "timm")
        # Replies that are stored under the plain name do not tell namesakes apart.
        labels = self._checkpoint.config.get("id2label") or {}
        is_plain = "template" in self._settings or (labels and not have_namesakes(map(str, labels.values())))
        return fingerprint_of(
            "classifier" if is_plain else "classifier with namesakes",
            self.info.revision,
            self.info.settings,
            kind_of(self._device),
            libraries,
        )

    def close(self) -> None:
        self._network = None

    def answer(self, requests: Sequence[Request]) -> Iterator[tuple[Request, Reply]]:
        if requests and not self._network:
            with loading():
                from pytest_trust.models.classifier.network import load_network

                self._network = load_network(self._checkpoint, self._device, **self._settings)
        batch: list[tuple[list[Request], Image.Image]] = []
        for group, images in predicting.by_picture(requests, predicting.load_images, threads=2):
            try:
                batch.append((group, images.result()[group[0].pictures[0]]))
            except DataError as error:
                yield from failed(group, error)
            if len(batch) == self._batch_size:
                yield from self._classified(batch)
                batch = []
        yield from self._classified(batch) if batch else ()

    def _classified(
        self, batch: Sequence[tuple[list[Request], Image.Image]]
    ) -> Iterator[tuple[Request, Reply]]:
        """Each picture is encoded once, however many sets of labels it is tried with."""
        for (group, _), encoded in zip(
            batch, self._network.encode([image for _, image in batch]), strict=True
        ):
            for request in group:
                yield request, Reply(*self._network.choose(encoded, request.options))
