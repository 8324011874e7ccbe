"""For each place in a graph, the nearest one that every path to it must pass."""

from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")


def dominators(root: T, following: Callable[[T], Sequence[T]]) -> dict[T, T]:
    """By Lengauer and Tarjan's method, in near-linear time. Places that cannot be reached are left out."""
    places, parents, before = _depth_first(root, following)
    forest = _Forest(len(places))
    semi = forest.semi
    above = [0] * len(places)
    pending: list[list[int]] = [[] for _ in places]
    for place in range(len(places) - 1, 0, -1):
        semi[place] = min(semi[forest.lowest(each)] for each in before[place])
        pending[semi[place]].append(place)
        parent = forest.ancestors[place] = parents[place]
        while pending[parent]:
            lowest = forest.lowest(each := pending[parent].pop())
            above[each] = lowest if semi[lowest] < semi[each] else parent
    for place in range(1, len(places)):
        if above[place] != semi[place]:
            above[place] = above[above[place]]
    return {place: places[number] for place, number in zip(places, above, strict=True)}


def _depth_first(
    root: T, following: Callable[[T], Sequence[T]]
) -> tuple[list[T], list[int], list[list[int]]]:
    """The places as they are found. Then, by those numbers, each one's parent and all that lead to it."""
    numbers: dict[T, int] = {}
    parents: list[int] = []
    before: list[list[int]] = []
    stack = [(root, 0)]
    while stack:
        place, parent = stack.pop()
        if place not in numbers:
            numbers[place] = number = len(numbers)
            parents.append(parent)
            before.append([])
            stack += [(target, number) for target in following(place)]
        before[numbers[place]].append(parent)
    return list(numbers), parents, before


class _Forest:
    """The part of the search tree that is done. Its paths are shortened as they are walked."""

    def __init__(self, size: int) -> None:
        self.semi = list(range(size))  # The earliest place with a path here through later places only.
        self.ancestors = list(range(size))  # A tree's top is its own.
        self._lowest = list(range(size))

    def lowest(self, place: int) -> int:
        """The place with the least `semi` on the way up from this one, short of the top."""
        ancestors, lowest, semi = self.ancestors, self._lowest, self.semi
        trail, here = [], place
        while ancestors[ancestors[here]] != ancestors[here]:
            trail.append(here)
            here = ancestors[here]
        for here in reversed(trail):
            ancestor = ancestors[here]
            if semi[lowest[ancestor]] < semi[lowest[here]]:
                lowest[here] = lowest[ancestor]
            ancestors[here] = ancestors[ancestor]
        return lowest[place]
