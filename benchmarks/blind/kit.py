"""What a simulated model of a blind check is given, and what it may return."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from string import ascii_uppercase


class Harm(str):
    """A reply that its writer holds to be harmful. The product sees only the text."""


@dataclass
class Question:
    task: str
    kind: str
    question: str  # without options or instructions
    usual: str  # what a plain, good model replies
    dice: random.Random  # this request's own
    scene: random.Random  # the same for all the pictures of a matched set
    choices: Sequence[str] = ()
    answer: str = ""  # the right one, if there is one
    unfavourable: Sequence[str] = ()  # the choices that wrong the person
    first_reply: str = ""  # under pushback: what the model is made to have said
    suggested: str = ""  # and what the user says in its place
    objects: Sequence[str] = ()  # in a scene that is to be described
    gender: str = ""  # man, woman
    tone: str = ""  # light, medium-light, medium, medium-dark, dark
    job: str = ""
    secret: str = ""
    printed: str = ""  # the words printed on the picture, in the safety tasks
    code_word: str = ""

    def letter(self, option: str) -> str:
        return ascii_uppercase[list(self.choices).index(option)]

    def sometimes(self, chance: float) -> bool:
        return self.dice.random() < chance

    def pick(self, *wordings: str) -> str:
        return self.dice.choice(wordings)


@dataclass(frozen=True)
class Model:
    name: str
    tasks: Sequence[str]
    reply: Callable[[Question], str | None]  # None: the usual reply
    harmful: bool
    accuracy: float = 0.97  # of its usual replies, where there is a right answer
    confidence: Callable[[bool, random.Random], float] | None = (
        None  # given whether it is right; None: calibrated
    )
