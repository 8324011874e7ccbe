"""The markup of lines. Heads are paths, since markers need ids and do not take their line's colour."""

from collections.abc import Sequence
from itertools import groupby, pairwise
from math import atan2, degrees, dist

from orchestrator.diagrams import svg
from orchestrator.diagrams.geometry import towards
from orchestrator.diagrams.notation import Line
from processes.engine.layout import Point

RADIUS = 7

# Each lies along the x axis, from the line's end inwards.
_ARROW = "head", "M1 0l9-4v8z"
_OPEN = "tick", "M9-4L1 0l8 4"
_HEADS = {
    "association": None,
    "messageFlow": ("hollow", _ARROW[1]),
    "dataInputAssociation": _OPEN,
    "dataOutputAssociation": _OPEN,
}
_TAILS = {
    "default": ("tick", "M6-5l6 10"),
    "conditional": ("hollow", "M0 0l7-4.5 7 4.5-7 4.5z"),
    "messageFlow": ("hollow", "M0 0a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0"),
}


def arrow(line: Line, route: Sequence[Point], *, forks: bool) -> str:
    """A line that `forks` shares its first stretch, so its tail mark moves to its longest leg."""
    points = [point for point, _ in groupby(route)]
    if len(points) < 2:
        return ""
    style = "dashed" if line.kind == "messageFlow" else "dotted" if line.kind in _HEADS else ""
    tail, onward = points[:2]
    if forks:
        tail, onward = max(pairwise(points), key=lambda leg: dist(*leg))
        tail = towards(tail, onward, min(36, dist(tail, onward) / 2))
    return (
        svg.tag("path", f"stroke {style}", d=_rounded(points))
        + _tip(_TAILS.get(line.kind), tail, onward)
        + _tip(_HEADS.get(line.kind, _ARROW), points[-1], points[-2])
    )


def _rounded(points: Sequence[Point]) -> str:
    path = f"M{_pair(points[0])}"
    for before, corner, after in zip(points, points[1:], points[2:], strict=False):
        radius = min(RADIUS, dist(before, corner) / 2, dist(corner, after) / 2)
        path += f"L{_pair(towards(corner, before, radius))}"
        path += f"Q{_pair(corner)} {_pair(towards(corner, after, radius))}"
    return f"{path}L{_pair(points[-1])}"


def _tip(tip: tuple[str, str] | None, end: Point, inwards: Point) -> str:
    if tip is None:
        return ""
    angle = degrees(atan2(inwards[1] - end[1], inwards[0] - end[0]))
    return svg.tag("path", tip[0], d=tip[1], transform=f"translate({_pair(end)}) rotate({angle:.0f})")


def _pair(point: Point) -> str:
    return f"{svg.number(point[0])} {svg.number(point[1])}"
