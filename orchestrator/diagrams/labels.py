"""Text, measured and wrapped on the server, where no font is at hand."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from unicodedata import east_asian_width

from msgspec import Struct
from msgspec.structs import replace

from orchestrator.diagrams import svg
from orchestrator.diagrams.geometry import centre
from processes.engine.layout import Bounds

SIZE = 12
LEADING = 1.2
MAX_CHARACTERS = 2000

# Widths in em, rounded up from Arial's. The stylesheet asks only for fonts with its metrics.
_GROUPS = {"ijl'|": 0.23, " !,./:;I[]\\ft": 0.28, '()-r{}"*': 0.35, "cksvxyzJ": 0.5, "mwMW@%": 0.9}
_WIDTHS = {character: width for group, width in _GROUPS.items() for character in group}


class Label(Struct, frozen=True):
    """Lines of text. `x` and `y` are their top left corner."""

    lines: Sequence[str] = ()
    width: float = 0
    size: float = SIZE
    x: float = 0
    y: float = 0

    @property
    def height(self) -> float:
        return len(self.lines) * self.size * LEADING

    @property
    def box(self) -> Bounds:
        return Bounds(self.x, self.y, self.width, self.height)

    def at(self, x: float, y: float) -> "Label":
        return replace(self, x=x, y=y)

    def under(self, x: float, y: float) -> "Label":
        return self.at(x - self.width / 2, y)

    def over(self, x: float, y: float) -> "Label":
        return self.under(x, y - self.height)

    def within(self, box: Bounds) -> "Label":
        x, y = centre(box)
        return self.under(x, y - self.height / 2)

    def markup(self, classes: str = "", *, centred: bool = True) -> str:
        x, y = self.x + (self.width / 2 if centred else 0), self.y + 0.95 * self.size
        spans = " ".join(
            svg.tag("tspan", "", svg.escaped(line), x=x, y=y + row * self.size * LEADING)
            for row, line in enumerate(self.lines)
        )
        anchor = "middle" if centred else ""
        return spans and svg.tag("text", classes, spans, font_size=self.size, text_anchor=anchor)


def width_of(text: str, size: float = SIZE) -> float:
    return size * sum(map(_em, text))


@lru_cache(maxsize=1024)
def _em(character: str) -> float:
    if character in _WIDTHS:
        return _WIDTHS[character]
    return 1.05 if east_asian_width(character) in "WF" else 0.72 if character.isupper() else 0.57


def wrapped(text: str, width: float, max_lines: int = 6, size: float = SIZE) -> Label:
    """Text that needs more lines ends in an ellipsis."""
    lines = list(islice(_lines(text[:MAX_CHARACTERS], width, size), max_lines + 1))
    if lines[max_lines:]:
        lines[max_lines - 1 :] = [lines[max_lines - 1][:-1] + "…"]
    return Label(lines, max((width_of(line, size) for line in lines), default=0), size)


def fitted(text: str, box: Bounds) -> Label:
    """In the largest type in which all of it fits with no word broken, or else in the smallest."""
    for size in (SIZE, 11, 10, 9):
        label = wrapped(text, box.width, max(int(box.height / size / LEADING), 1), size)
        if " ".join(label.lines).split() == text.split():
            break
    return label.within(box)


def _lines(text: str, width: float, size: float) -> Iterator[str]:
    for paragraph in text.splitlines():
        line = ""
        for word in paragraph.split():
            if line and width_of(f"{line} {word}", size) <= width:
                line += f" {word}"
                continue
            if line:
                yield line
            line = word
            while (cut := _cut(line, width, size)) < len(line):
                yield line[:cut]
                line = line[cut:]
        if line:
            yield line


def _cut(word: str, width: float, size: float) -> int:
    """How much of a word goes on one line. Ids break best after punctuation or before a capital."""
    used, joint = 0.0, 0
    for index, character in enumerate(word):
        if index > 2 and (word[index - 1] in "-_./" or (character.isupper() and word[index - 1].islower())):
            joint = index
        if (used := used + size * _em(character)) > width and index:
            return joint or index
    return len(word)
