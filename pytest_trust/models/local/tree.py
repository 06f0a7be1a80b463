"""The requests about one picture as a tree of tokens, in which a shared beginning is computed once."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import torch

from pytest_trust.data.pictures.loader import Picture
from pytest_trust.models.local.attention import KeyValues, Segment
from pytest_trust.models.local.encoding import PictureFeatures, Prompt
from pytest_trust.models.protocol import Reply, Request
from pytest_trust.models.weights.vocabulary import Step


@dataclass
class Branch:
    """One request on its way through the tree."""

    request: Request
    slots: list[int]  # where in the cache its tokens are
    position: int  # of its next token
    steps: list[Step] = field(default_factory=list)
    prompt_tokens: int = 0


@dataclass
class Feed:
    """What a tree adds to the next forward pass."""

    segment: Segment
    tokens: list[int]  # 0 in the place of a picture's
    positions: torch.Tensor  # axis by token
    pictures: list[tuple[int, PictureFeatures]]  # by the index of their first token
    ends: list[int]  # for each branch, the index of the token that predicts its next


class Tree:
    def __init__(
        self, prompts: Mapping[Request, Prompt], pictures: Mapping[Picture, PictureFeatures], axes: int
    ) -> None:
        self.branches: list[Branch] = []
        self.answers: list[tuple[Request, Reply]] = []  # of the branches that have ended
        self.size = 0  # tokens in the cache, once the next feed has run
        self._axes = axes
        self._cache = KeyValues()
        self._tokens: list[int] = []
        self._positions: list[list[int]] = []
        self._pictures: list[tuple[int, PictureFeatures]] = []
        # (slot before, token or picture) -> its slots and the position after it
        nodes: dict[tuple[int, int | Picture], tuple[range, int]] = {}
        for request, prompt in prompts.items():
            branch = Branch(request, [], 0)
            for element in prompt:
                node = (branch.slots[-1] if branch.slots else -1, element)
                if node not in nodes:
                    content = element if isinstance(element, int) else pictures[element]
                    nodes[node] = self._add(content, branch.position)
                slots, branch.position = nodes[node]
                branch.slots += slots
            branch.prompt_tokens = len(branch.slots)
            self.branches.append(branch)

    def grow(self, branch: Branch, token: int) -> None:
        slots, branch.position = self._add(token, branch.position)
        branch.slots += slots

    def feed(self) -> Feed:
        """Takes the tokens added since the last feed."""
        first = self.size - len(self._tokens)
        visible = np.zeros((len(self._tokens), self.size), dtype=bool)
        for branch in self.branches:
            slots = np.array(branch.slots)
            # A parent's slot is always below its child's, so the triangle below makes this causal.
            visible[np.ix_(slots[slots >= first] - first, slots)] = True
        feed = Feed(
            Segment(self._cache, np.tril(visible, first)),
            self._tokens,
            torch.tensor(self._positions).T,
            self._pictures,
            [branch.slots[-1] - first for branch in self.branches],
        )
        self._tokens, self._positions, self._pictures = [], [], []
        return feed

    def _add(self, content: int | PictureFeatures, position: int) -> tuple[range, int]:
        if isinstance(content, int):
            self._tokens.append(content)
            self._positions.append([position] * self._axes)
            count, following = 1, position + 1
        else:
            count, following = len(content.embeddings), position + int(content.positions.max()) + 1
            self._pictures.append((len(self._tokens), content))
            self._tokens += [0] * count
            self._positions += (content.positions + position).T.tolist()
        self.size += count
        return range(self.size - count, self.size), following
