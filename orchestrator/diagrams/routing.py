"""From settled boxes to a plan: the width of each column, and the corners of each link.

A link joins its run straight from the top or bottom of its box where nothing is in the way.
Otherwise it takes a track in the channel beside the box's column.
"""

from bisect import bisect
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate

from orchestrator.diagrams.geometry import bottom, right
from orchestrator.diagrams.grid import Box, Link
from orchestrator.diagrams.plan import Plan
from processes.engine.layout import Point

CHANNEL = 20
TRACK = 12
OUT, IN = 1, -1  # Also the side on which a link leaves or enters: right or left.

Track = tuple[Box, Point | None]  # The links that leave or enter at one point share it.


def route(boxes: Sequence[Box]) -> Plan:
    return _Router(boxes).plan()


class _Router:
    def __init__(self, boxes: Sequence[Box]) -> None:
        self._boxes = sorted(boxes, key=lambda box: box.y)
        self._links = [link for box in boxes for link in box.links]
        self._heights: dict[int, list[float]] = defaultdict(list)
        for box in self._boxes:
            self._heights[box.column].append(box.y)
        self._tips: dict[tuple[Box, int], tuple[int, bool]] = {}
        self._tracks: dict[tuple[int, int], dict[Track, int]] = defaultdict(dict)
        self._detours: set[tuple[Link, int]] = set()
        self._choose_tracks()
        self._widths = self._column_widths()
        spans = (self._channel(n, IN) + width + self._channel(n, OUT) for n, width in enumerate(self._widths))
        self._lefts = [left + self._channel(n, IN) for n, left in enumerate(accumulate(spans, initial=0.0))]

    def plan(self) -> Plan:
        plan = Plan()
        for box in self._boxes:
            box.x = self._middle(box.column)
            plan.paste(box.plan, box.x, box.y)
        for link in self._links:
            plan.routes[link.id] = [*self._end(link, OUT), *reversed(self._end(link, IN))]
            if link.label.lines:
                plan.labels[link.id] = link.label.over(self._middle(link.label_column), link.y - 3)
        return plan

    def _choose_tracks(self) -> None:
        ends = [(link, way, _box(link, way)) for link in self._links for way in (OUT, IN)]
        # Lower boxes take the inner tracks, so that links on their way down do not cross.
        for link, way, box in sorted(ends, key=lambda end: -end[2].y):
            if (link.back or link.y != box.y) and not self._may_turn_at(box, link, way):
                self._detours.add((link, way))
                tracks = self._tracks[box.column, way]
                tracks.setdefault((box, _port(link, way)), len(tracks))

    def _may_turn_at(self, box: Box, link: Link, way: int) -> bool:
        side, heights = _side(box, link), self._heights[box.column]
        if bisect(heights, link.y) != bisect(heights, box.y + side):
            return False
        if _port(link, way):
            return True
        use = way, link.back
        return side not in box.closed and (not box.pointed or self._tips.setdefault((box, side), use) == use)

    def _column_widths(self) -> list[float]:
        widths = [0.0] * (max(self._heights) + 2)
        for box in self._boxes:
            widths[box.column] = max(widths[box.column], -2 * box.extent.x, 2 * right(box.extent))
        for link in self._links:
            widths[link.label_column] = max(widths[link.label_column], link.label.width)
        return widths

    def _channel(self, column: int, way: int) -> float:
        return CHANNEL + TRACK * len(self._tracks[column, way]) if column % 2 else 0

    def _middle(self, column: int) -> float:
        return self._lefts[column] + self._widths[column] / 2

    def _end(self, link: Link, way: int) -> list[Point]:
        """The corners from a box to the link's run."""
        box, port = _box(link, way), _port(link, way)
        start = (box.x + port[0], box.y + port[1]) if port else (box.x + way * box.shape.width / 2, box.y)
        if (link, way) in self._detours:
            track = self._tracks[box.column, way][box, port]
            x = box.x + way * (self._widths[box.column] / 2 + CHANNEL + TRACK * track)
            y = box.y + bottom(box.extent) + 6 if port else box.y
            return [start, (start[0], y), (x, y), (x, link.y)]
        if link.y == box.y:
            return [start]
        if not port:
            start = box.x + _offset(box, link, way), box.y + _side(box, link) * bottom(box.shape)
        return [start, (start[0], link.y)]


def _box(link: Link, way: int) -> Box:
    return link.source if way == OUT else link.target


def _port(link: Link, way: int) -> Point | None:
    return link.port if way == OUT else None


def _offset(box: Box, link: Link, way: int) -> float:
    """Shortcuts lie further out than loops above a box, and loops below. The further one turns further in."""
    if box.pointed:
        return 0
    inset = 28 if link.back == (link.y > box.y) else 16
    return (box.shape.width / 2 - inset) * (-way if link.back else way)


def _side(box: Box, link: Link) -> int:
    return 1 if link.y > box.y else -1
