"""The requests about one picture as a tree of tokens, in which a shared beginning is computed once."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from pytest_trust.data.pictures.loader import Picture
from pytest_trust.models.local.attention import KeyValues, Segment
from pytest_trust.models.local.encoding import PictureFeatures, Prompt
from pytest_trust.models.local.next_token import Draw
from pytest_trust.models.protocol import Reply, Request
from pytest_trust.models.weights.vocabulary import Step

_ROOT = -1
# Dropping ended trees copies the others' cache, so it waits until they are this share of their batch.
_ENDED_SHARE = 0.25


@dataclass
class Branch:
    """One request on its way through the tree."""

    request: Request
    draw: Draw | None
    slot: int = _ROOT  # where in the cache its last token is
    position: int = 0  # of its next token
    steps: list[Step] = field(default_factory=list)
    prompt_tokens: int = 0


@dataclass
class Feed:
    """What a tree adds to the next forward pass."""

    tokens: list[int] = field(default_factory=list)  # 0 in the place of a picture's
    parents: list[int] = field(default_factory=list)  # for each token, the slot of the one before it
    positions: list[list[int]] = field(default_factory=list)  # axis by token
    pictures: list[tuple[int, PictureFeatures]] = field(default_factory=list)  # by their first token's index
    ends: list[int] = field(default_factory=list)  # for each branch, the token that predicts its next


class Tree:
    def __init__(
        self, prompts: Mapping[Request, Prompt], pictures: Mapping[Picture, PictureFeatures], axes: int
    ) -> None:
        self.branches: list[Branch] = []
        self.answers: list[tuple[Request, Reply]] = []  # of the branches that have ended
        self.size = 0  # slots in the cache, once the next feed has run
        self._axes = axes
        self.unread = self._empty_feed()
        # The last feed's mask, and the slot of its first token.
        self._fed, self._first_fed = np.zeros((0, 0), dtype=bool), 0
        # (slot before, token or picture) -> its last slot, the position after it, and its length
        nodes: dict[tuple[int, int | Picture], tuple[int, int, int]] = {}
        for request, prompt in prompts.items():
            branch = Branch(request, Draw.of(request))
            for element in prompt:
                node = (branch.slot, element)
                if node not in nodes:
                    nodes[node] = self._add(
                        element if isinstance(element, int) else pictures[element], branch
                    )
                branch.slot, branch.position, length = nodes[node]
                branch.prompt_tokens += length
            self.branches.append(branch)

    def _empty_feed(self) -> Feed:
        return Feed(positions=[[] for _ in range(self._axes)])

    def grow(self, branch: Branch, token: int) -> None:
        branch.slot, branch.position, _ = self._add(token, branch)

    def feed(self, visible: "np.ndarray[Any, Any]") -> Feed:
        """Takes the unread tokens, and marks in `visible` the slots that each of them attends to."""
        feed, self.unread = self.unread, self._empty_feed()
        first = self.size - len(feed.tokens)
        np.fill_diagonal(visible[:, first:], True)
        if first:  # one token for each branch, which sees all that the branch's last one saw
            rows = np.array(feed.parents, dtype=np.intp) - self._first_fed
            visible[: len(rows), :first] = self._fed[rows]
        else:
            forks = [slot for slot, parent in enumerate(feed.parents) if parent != slot - 1 or not slot]
            for start, end in pairwise([*forks, len(feed.parents)]):
                if (parent := feed.parents[start]) != _ROOT:
                    visible[start:end] = visible[parent]
                visible[start:end, start:end] = np.tri(end - start, dtype=bool)
        feed.ends = [branch.slot - first for branch in self.branches]
        self._fed, self._first_fed = visible, first
        self.size = visible.shape[1]  # padding takes slots too
        return feed

    def _add(self, content: int | PictureFeatures, branch: Branch) -> tuple[int, int, int]:
        unread = self.unread
        if isinstance(content, int):
            length, following = 1, branch.position + 1
            unread.tokens.append(content)
            for axis in unread.positions:
                axis.append(branch.position)
        else:
            length, following = len(content.embeddings), branch.position + int(content.positions.max()) + 1
            unread.pictures.append((len(unread.tokens), content))
            unread.tokens += [0] * length
            for axis, own in zip(
                unread.positions, (content.positions + branch.position).tolist(), strict=True
            ):
                axis += own
        unread.parents += [branch.slot, *range(self.size, self.size + length - 1)]
        self.size += length
        return self.size - 1, following, length


class Cohort:
    """Trees that start in the same pass. They are padded to one size, and share each call of attention."""

    def __init__(self, trees: list[Tree]) -> None:
        self.trees = trees
        self._cache = KeyValues()

    def feed(self) -> tuple[Segment, list[Feed]]:
        lengths = [len(tree.unread.tokens) for tree in self.trees]
        visible = np.zeros((len(lengths), max(lengths), max(tree.size for tree in self.trees)), dtype=bool)
        feeds = [tree.feed(mask) for tree, mask in zip(self.trees, visible, strict=True)]
        return Segment(self._cache, visible, lengths), feeds

    def drop_ended(self) -> None:
        going = [index for index, tree in enumerate(self.trees) if tree.branches]
        if len(going) <= (1 - _ENDED_SHARE) * len(self.trees):
            self.trees = [self.trees[index] for index in going]
            if going:
                self._cache.keep(going)
