"""A layered layout, left to right: a column for each box, and a height for each box and link.

Boxes take the odd columns and the labels of links the even ones. Each link owns one horizontal run.
A depth-first walk strings boxes and runs into straight strands, and each strand settles beneath those
before it. So the main path is the top row, and no run passes through a box. Loops and shortcuts
between boxes of the top row arch over it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import inf

from orchestrator.diagrams.geometry import bottom
from orchestrator.diagrams.labels import Label
from orchestrator.diagrams.plan import Plan
from processes.engine.layout import Bounds, Point

ROW_GAP = 22


@dataclass(eq=False)
class Box:
    """A shape with all that moves with it. Its coordinates count from the shape's centre."""

    plan: Plan
    shape: Bounds
    extent: Bounds
    pointed: bool = False  # Lines meet it only at the middle of a side.
    closed: frozenset[int] = frozenset()  # The sides that lines must keep off: -1 the top, 1 the bottom.
    links: list["Link"] = field(default_factory=list)  # Those that leave it.
    column: int = 1
    x: float = 0
    y: float = 0


@dataclass(eq=False)
class Link:
    id: str
    source: Box
    target: Box
    label: Label
    port: Point | None = None  # The foot of the boundary event that it leaves.
    back: bool = False
    y: float = 0

    @property
    def on_top_row(self) -> bool:
        return self.source.y == self.target.y == 0 and not self.port

    @property
    def label_column(self) -> int:
        return self.source.column + (-1 if self.back else 1)

    @property
    def columns(self) -> slice:
        """A run keeps the columns of its ends free, so that it can turn there."""
        if self.back:
            return slice(self.target.column - 1, self.source.column + 2)
        return slice(self.source.column, self.target.column + 1)


def settle(boxes: Sequence[Box]) -> None:
    """Gives a column and a height to boxes that hang together. The walk begins at the first."""
    order = _in_flow_order(boxes)
    for box in order:
        for link in _forward(box):
            link.target.column = max(link.target.column, box.column + 2)
    skyline = _Skyline(max(box.column for box in boxes) + 2)
    arches = [link for box in boxes for link in box.links if link.back]
    for strand in _strands(boxes, _lengths(order)):
        match strand:
            case [Link() as shortcut] if shortcut.on_top_row and skyline.has_lower_rows(shortcut):
                arches.append(shortcut)
            case _:
                skyline.add_beneath(strand)
    for link in sorted(arches, key=lambda link: abs(link.source.column - link.target.column)):
        if link.on_top_row:
            skyline.add_above(link)
        else:
            skyline.add_beneath([link])


def _forward(box: Box) -> list[Link]:
    return [link for link in box.links if not link.back]


def _in_flow_order(boxes: Sequence[Box]) -> list[Box]:
    """Marks the links that close a loop. Every other link leads to a later box."""
    finished: dict[Box, None] = {}
    for root in boxes:
        trail = {} if root in finished else {root: iter(root.links)}
        while trail:
            box = next(reversed(trail))
            if (link := next(trail[box], None)) is None:
                finished[trail.popitem()[0]] = None
            elif link.target in trail:
                link.back = True
            elif link.target not in finished:
                trail[link.target] = iter(link.target.links)
    return list(reversed(finished))


def _lengths(order: Sequence[Box]) -> dict[Box, int]:
    """How many boxes the longest way on from each box has."""
    lengths: dict[Box, int] = {}
    for box in reversed(order):
        lengths[box] = 1 + max((lengths[link.target] for link in _forward(box) if not link.port), default=0)
    return lengths


def _strands(roots: Sequence[Box], lengths: dict[Box, int]) -> Iterator[list[Box | Link]]:
    seen: set[Box] = set()
    pending: list[Box | Link] = list(reversed(roots))
    while pending:
        strand: list[Box | Link] = []
        part: Box | Link | None = pending.pop()
        while part and part not in seen:
            strand.append(part)
            if isinstance(part, Link):
                part = part.target
                continue
            seen.add(part)
            links = sorted(_forward(part), key=lambda link: inf if link.port else -lengths[link.target])
            part = links.pop(0) if links and not links[0].port else None
            pending += reversed(links)
        if strand:
            yield strand


class _Skyline:
    """How far up and down each column is taken."""

    def __init__(self, columns: int) -> None:
        self._tops = [inf] * columns
        self._bottoms = [-inf] * columns

    def has_lower_rows(self, link: Link) -> bool:
        """Whether a link on the top row would have to cross something to reach its target from below."""
        return self._bottoms[link.target.column] > bottom(link.target.extent)

    def add_beneath(self, strand: Sequence[Box | Link]) -> None:
        claims = [claim for part in strand for claim in _claims(part)]
        y = max(max(self._bottoms[columns]) + ROW_GAP + above for columns, above, _ in claims)
        self._take(strand, 0 if y == -inf else y)

    def add_above(self, link: Link) -> None:
        self._take([link], min(self._tops[link.columns]) - ROW_GAP)

    def _take(self, strand: Sequence[Box | Link], y: float) -> None:
        for part in strand:
            part.y = y
            for columns, above, below in _claims(part):
                top, foot = y - above, y + below
                self._tops[columns] = [each if each < top else top for each in self._tops[columns]]
                self._bottoms[columns] = [each if each > foot else foot for each in self._bottoms[columns]]


def _claims(part: Box | Link) -> list[tuple[slice, float, float]]:
    """Columns, each with the room needed above and below the strand."""
    if isinstance(part, Box):
        return [(slice(part.column, part.column + 1), -part.extent.y, bottom(part.extent))]
    return [(part.columns, 0, 0), (slice(part.label_column, part.label_column + 1), part.label.height, 0)]
