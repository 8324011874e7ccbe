"""Untrusted YAML as JSON values that remember their lines.

Only the library's parser is used. Values are built here, by the rules of YAML 1.2 whatever the file
declares, so that `on` is never a boolean, a date stays text and a decimal stays exact.
"""

import re
from collections.abc import Iterator, Mapping
from decimal import Decimal

from msgspec import Struct
from msgspec.structs import replace
from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.reader import ReaderError

from messaging.codec import MAX_DEPTH, Json, normalise
from messaging.refusals import Malformed
from processes.engine.findings import Finding

MAX_ALIASED = 1_000_000  # What aliases may add, counted in characters and `_VALUE_SIZE` for each value.

_VALUE_SIZE = 10
_TEXT_TAG = "tag:yaml.org,2002:str"
_NUMBER = re.compile(r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,9})?")
_WORDS = {
    **dict.fromkeys(["", "~", "null", "Null", "NULL"]),
    **dict.fromkeys(["true", "True", "TRUE"], True),
    **dict.fromkeys(["false", "False", "FALSE"], False),
}

Place = tuple[str, ...]


class Item(Struct, frozen=True):
    """A value in a file: a scalar, a `list[Item]` or a `dict[str, Item]`. In a map, `line` is its key's."""

    value: Json
    line: int
    key: str = ""  # Under which it stands; an item of a list has that of the list.
    text: str = ""  # A scalar as it was written.
    size: int = _VALUE_SIZE
    height: int = 0

    @property
    def data(self) -> Json:
        """The value as plain JSON."""
        if isinstance(self.value, dict):
            return {key: item.data for key, item in self.value.items()}
        return [item.data for item in self.value] if isinstance(self.value, list) else self.value


def load(source: bytes, duplicate_codes: Mapping[Place, str] = {}) -> tuple[Item | None, list[Finding]]:
    """The file's one document, or None if it cannot be read. Every finding is an error.

    `duplicate_codes` gives the code of a repeated key in the map at a place, where it is not the usual one.
    """
    loader = _Loader(source, duplicate_codes)
    try:
        return loader.document(), loader.findings
    except _Unreadable as error:
        return None, [*loader.findings, error.finding]


class _Unreadable(Exception):
    def __init__(self, line: int, message: str, code: str = "WP-YAML") -> None:
        self.finding = Finding(line, code, message)


class _Loader:
    def __init__(self, source: bytes, duplicate_codes: Mapping[Place, str]) -> None:
        self.findings: list[Finding] = []
        self._events = _parse(source)
        self._duplicate_codes = duplicate_codes
        self._anchors: dict[str, Item] = {}
        self._aliased = 0

    def document(self) -> Item:
        found = None
        for event in self._events:
            if isinstance(event, events.NodeEvent) and (item := self._item(event, ())).value is not None:
                if found:
                    raise _Unreadable(
                        item.line, "A second document begins here. Put it in a file of its own."
                    )
                found = item
        return found or Item(None, 1)

    def _item(self, event: events.NodeEvent, place: Place) -> Item:
        line = _line(event)
        if isinstance(event, events.AliasEvent):
            return self._alias(event.anchor, line, len(place))
        if (tag := getattr(event, "tag", None)) not in (None, _TEXT_TAG):
            message = f"YAML reads `{str(tag)[:50]}` as a tag. Remove it, or put the whole value in quotes."
            self.findings.append(Finding(line, "WP-YAML", message))
        if isinstance(event, events.ScalarEvent):
            item = self._scalar(event, line)
        else:
            _check_depth(len(place) + 1, line)
            value = self._map(place) if isinstance(event, events.MappingStartEvent) else self._list(place)
            children = value.values() if isinstance(value, dict) else value
            size = _VALUE_SIZE + sum(child.size + len(child.key) for child in children)
            item = Item(
                value, line, size=size, height=1 + max((child.height for child in children), default=0)
            )
        if event.anchor:
            self._anchors[event.anchor] = item
        return item

    def _scalar(self, event: events.ScalarEvent, line: int) -> Item:
        text = value = event.value
        if event.style is None and event.tag is None:
            value = Decimal(text) if _NUMBER.fullmatch(text) else _WORDS.get(text, text)
        elif event.style == '"':
            # JSON writes a character beyond U+FFFF as two escapes, which the library leaves apart.
            text = value = re.sub("[\ud800-\udbff][\udc00-\udfff]", _join_surrogates, text)
        try:
            return Item(normalise(value), line, text=text, size=_VALUE_SIZE + len(text))
        except Malformed as error:
            raise _Unreadable(line, error.message) from None

    def _alias(self, name: str, line: int, depth: int) -> Item:
        if not (item := self._anchors.get(name)):
            raise _Unreadable(
                line, f"No anchor `&{name[:50]}` ends above this alias. Add one, or quote the value."
            )
        _check_depth(depth + item.height, line)
        self._aliased += item.size
        if self._aliased > MAX_ALIASED:
            raise _Unreadable(
                line, "Aliases expand past the limit of 1 MB. Use fewer of them.", "WP-TOO-LARGE"
            )
        return replace(item, line=line)

    def _children(self) -> Iterator[events.NodeEvent]:
        while isinstance(event := next(self._events), events.NodeEvent):
            yield event

    def _list(self, place: Place) -> list[Item]:
        key = place[-1] if place else ""
        return [replace(self._item(event, (*place, key)), key=key) for event in self._children()]

    def _map(self, place: Place) -> dict[str, Item]:
        fields: dict[str, Item] = {}
        merged: dict[str, Item] = {}
        children = self._children()
        for event in children:
            key = self._item(event, (*place, ""))
            if key.height:
                raise _Unreadable(
                    key.line, "A key must be text. Put the value in quotes if it holds `{` or `[`."
                )
            item = replace(self._item(next(children), (*place, key.text)), key=key.text, line=key.line)
            if key.text == "<<" and getattr(event, "style", None) is None:
                merged = {**_merge(item), **merged}
            elif (first := fields.setdefault(key.text, item)) is not item:
                message = (
                    f"`{key.text[:50]}` is already given on line {first.line}. Remove or rename one of them."
                )
                self.findings.append(
                    Finding(key.line, self._duplicate_codes.get(place, "RIGOR-DSL-005"), message)
                )
        return {**merged, **fields}


def _merge(item: Item) -> dict[str, Item]:
    sources = item.value if isinstance(item.value, list) else [item]
    if not all(isinstance(source.value, dict) for source in sources):
        raise _Unreadable(item.line, "`<<` merges maps. Give it the alias of a map, or a list of those.")
    return {key: field for source in reversed(sources) for key, field in source.value.items()}


def _join_surrogates(pair: re.Match[str]) -> str:
    return pair[0].encode("utf-16", "surrogatepass").decode("utf-16")


def _check_depth(depth: int, line: int) -> None:
    if depth > MAX_DEPTH:
        raise _Unreadable(
            line, f"This is nested deeper than the limit of {MAX_DEPTH} levels. Flatten it.", "WP-TOO-LARGE"
        )


def _line(event: events.Event) -> int:
    return int(event.start_mark.line) + 1


def _parse(source: bytes) -> Iterator[events.Event]:
    line = 1
    try:
        for event in YAML(typ="safe", pure=True).parse(source):
            line = _line(event)
            yield event
    except ReaderError as error:
        line = source.count(b"\n", 0, error.position) + 1
        message = "The file is in an unknown encoding, or holds a control character. Save it as UTF-8 text."
        raise _Unreadable(line, message) from None
    except MarkedYAMLError as error:
        raise _syntax_error(error, line) from None
    except (YAMLError, AssertionError, OverflowError, ValueError):
        # The library lets these out for an unknown `%YAML` version, and for an escape that is no character.
        raise _Unreadable(line, "This is not valid YAML. Check the next directive or `\\` escape.") from None


def _syntax_error(error: MarkedYAMLError, line: int) -> _Unreadable:
    problem = str(error.problem)[:200]
    if error.context and error.context_mark:
        problem += f", {error.context} from line {error.context_mark.line + 1}"
    line = error.problem_mark.line + 1 if error.problem_mark else line
    return _Unreadable(line, f"This is not valid YAML: {problem}. {_advice(error)}")


def _advice(error: MarkedYAMLError) -> str:
    if "'\\t'" in str(error.problem):
        return "Indent with spaces, not tabs."
    if "'`'" in str(error.problem):
        return "Remove the ``` lines of a Markdown code block, or quote a value that begins with a backtick."
    if "\N{NO-BREAK SPACE}" in (getattr(error.problem_mark, "buffer", None) or ""):
        return "The file holds no-break spaces, as text from a web page can. Replace them with plain ones."
    return "Check the indentation and brackets, and quote a value that holds `: `, `#`, `,` or brackets."
