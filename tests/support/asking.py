"""Pictures and requests for testing back ends at their own interface."""

import random
from contextlib import closing
from dataclasses import dataclass

from PIL import Image

from pytest_trust.errors import DataError
from pytest_trust.models.protocol import ModelOptions, Request
from pytest_trust.models.resolve import Resolver


@dataclass(frozen=True)
class Noise:
    """Random pixels; a negative seed stands for a file that cannot be read."""

    seed: int
    name: str = "noise.png"

    def load(self):
        self.digest()
        size = (48 + 16 * (self.seed % 3), 40 + 24 * (self.seed % 2))
        return Image.frombytes("RGB", size, random.Random(self.seed).randbytes(3 * size[0] * size[1]))

    def digest(self):
        if self.seed < 0:
            raise DataError(f"picture {self.name!r} is damaged")
        return str(self.seed)


def request(prompt="Is there a cat?", seeds=(0,), **fields):
    return Request(f"{seeds}/{prompt}", tuple(map(Noise, seeds)), prompt, **fields)


def requests(count, per_picture=2):
    return [request(f"Question {index}?", (index // per_picture,)) for index in range(count)]


def options(*, url=None, device=None, **args):
    return ModelOptions(device, url, {name: str(value) for name, value in args.items()})


def open_model(spec, options):
    return Resolver(spec).open(options)


def replica_devices(spec, options):
    return Resolver(spec).replica_devices(options)


def replies(model, asked):
    """One for each request, in the requests' order."""
    answered = list(model.answer(asked))
    assert sorted(each.id for each, _ in answered) == sorted(each.id for each in asked)
    return [dict(answered)[each] for each in asked]


def ask(spec, asked, **settings):
    with closing(open_model(str(spec), options(**settings))) as model:
        return replies(model, asked)
