"""Arithmetic on boxes and points."""

from collections.abc import Iterable
from math import dist

from processes.engine.layout import Bounds, Point


def centre(box: Bounds) -> Point:
    return box.x + box.width / 2, box.y + box.height / 2


def right(box: Bounds) -> float:
    return box.x + box.width


def bottom(box: Bounds) -> float:
    return box.y + box.height


def around(point: Point, width: float = 0, height: float = 0) -> Bounds:
    return Bounds(point[0] - width / 2, point[1] - height / 2, width, height)


def grown(box: Bounds, margin: float) -> Bounds:
    return around(centre(box), max(box.width + 2 * margin, 0), max(box.height + 2 * margin, 0))


def moved(box: Bounds, by: Point) -> Bounds:
    return Bounds(box.x + by[0], box.y + by[1], box.width, box.height)


def hull(boxes: Iterable[Bounds]) -> Bounds:
    boxes = list(boxes) or [around((0, 0))]
    x, y = min(box.x for box in boxes), min(box.y for box in boxes)
    return Bounds(x, y, max(map(right, boxes)) - x, max(map(bottom, boxes)) - y)


def overlap(one: Bounds, other: Bounds) -> bool:
    return one.x < right(other) and other.x < right(one) and one.y < bottom(other) and other.y < bottom(one)


def towards(start: Point, end: Point, distance: float) -> Point:
    share = distance / (dist(start, end) or 1)
    return start[0] + (end[0] - start[0]) * share, start[1] + (end[1] - start[1]) * share


def border(box: Bounds, inside: Point, outside: Point) -> Point:
    """Where the line from a point in the box to another point leaves the box."""
    share = 1.0
    for start, end, low, high in zip(inside, outside, (box.x, box.y), (right(box), bottom(box)), strict=True):
        if start != end:
            share = min(share, ((high if end > start else low) - start) / (end - start))
    return towards(inside, outside, share * dist(inside, outside))
