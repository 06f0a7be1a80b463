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
    """Normalises a class name, ignoring case, spaces, underscores and closing punctuation."""
    return label_key(label.replace("_", " ")) or label


def _names_in(label: str) -> list[str]:
    """Splits a label into its names: ImageNet's list several, as in "tench, Tinca tinca"."""
    return [part.strip() for part in label.split(",")]


def match_classes(
    labels: Iterable[str], classes: Iterable[str], key: Callable[[str], str] = class_key
) -> dict[str, str]:
    """Maps each of the model's labels to its class, if it has one. No two labels get the same class.

    A closer match comes first, so "projectile, missile" is the class "missile" only if no label is "missile".
    """
    free, alike = set(classes), defaultdict(list)
    for name in free:
        alike[key(name)].append(name)

    def spelt(*names: str) -> list[str]:
        return [match for name in names for match in alike.get(key(name), ())]

    closeness: tuple[Callable[[str], list[str]], ...] = (
        lambda label: [label],
        lambda label: [*spelt(label), _names_in(label)[0]],
        lambda label: spelt(_names_in(label)[0]),
        lambda label: spelt(*_names_in(label)),
    )
    matched: dict[str, str] = {}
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
            matched[label] = name
        free -= claims.keys()
        waiting = [label for label in waiting if label not in matched]
    return matched


def class_among(label: str, classes: Iterable[str]) -> str | None:
    return match_classes([label], classes).get(label)


def have_namesakes(labels: Iterable[str]) -> bool:
    uses = Counter(name for label in labels for name in set(map(class_key, _names_in(label))))
    return any(count > 1 for count in uses.values())


@lru_cache(maxsize=8)
def without_namesakes(own: tuple[str, ...], classes: tuple[str, ...]) -> tuple[str, ...]:
    """Rewords the model's labels that only resemble a class, so that no reply is taken for that class."""
    matched = match_classes(own, classes)
    taken = {class_key(name) for text in (*matched, *classes) for name in (text, *_names_in(text))}
    return tuple(
        label
        if label in matched or taken.isdisjoint(map(class_key, (label, *_names_in(label))))
        else f"{' / '.join(_names_in(label))} (another class)"
        for label in own
    )


@lru_cache(maxsize=8)
def replies_for(own: tuple[str, ...], classes: tuple[str, ...], model: str) -> Sequence[str]:
    """Returns the reply for each of a closed-set model's labels. Raises if it lacks a class of the data."""
    uses = Counter(own)  # ImageNet has a bird and a machine named "crane"
    own = tuple(f"{name} (class {index})" if uses[name] > 1 else name for index, name in enumerate(own))
    known = set(match_classes(own, classes).values())
    if lacking := [name for name in classes if name not in known]:
        near = [name for name in own if name.startswith(f"{lacking[0]} (")]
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
        architectures = " ".join(config.get("architectures") or ())
        if "Generation" in architectures or "CausalLM" in architectures:
            raise UsageError(f"{name} writes text. To have it classify, give it a task of your own.")
        if "text_config" in config and "Classification" not in architectures:  # a zero-shot model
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
        # Replies stored under "classifier" do not tell apart labels that share a name.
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
        if batch:
            yield from self._classified(batch)

    def _classified(
        self, batch: Sequence[tuple[list[Request], Image.Image]]
    ) -> Iterator[tuple[Request, Reply]]:
        """Classifies a batch. Each picture is encoded once, however many sets of labels it is tried with."""
        groups, images = zip(*batch, strict=True)
        for group, encoded in zip(groups, self._network.encode(images), strict=True):
            for request in group:
                yield request, self._network.reply(encoded, request)
