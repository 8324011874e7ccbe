"""For each place in a graph, the nearest one that every path to it must pass."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import reduce
from typing import TypeVar

T = TypeVar("T")


def dominators(root: T, following: Callable[[T], Sequence[T]]) -> dict[T, T]:
    """By the iteration of Cooper, Harvey and Kennedy. Places that cannot be reached are left out."""
    rank, before = _finishing_order(root, following)
    above = {root: root}

    def common(one: T, other: T) -> T:
        while one != other:
            one, other = (above[one], other) if rank[one] < rank[other] else (one, above[other])
        return one

    changed = True
    while changed:
        changed = False
        for place in list(reversed(rank))[1:]:
            nearest = reduce(common, [each for each in before[place] if each in above])
            changed |= above.get(place) != nearest
            above[place] = nearest
    return above


def _finishing_order(root: T, following: Callable[[T], Sequence[T]]) -> tuple[dict[T, int], dict[T, list[T]]]:
    """The order in which a depth-first search is done with each place, and the places that lead to each."""
    rank: dict[T, int] = {}
    before: dict[T, list[T]] = defaultdict(list)
    stack = [(root, iter(following(root)))]
    while stack:
        place, rest = stack[-1]
        for target in rest:
            before[target].append(place)
            if len(before[target]) == 1:
                stack.append((target, iter(following(target))))
                break
        else:
            rank[stack.pop()[0]] = len(rank)
    return rank, before
