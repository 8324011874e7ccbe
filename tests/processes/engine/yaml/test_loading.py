import json
from decimal import Decimal

import pytest

from processes.engine.yaml.loading import load


def data(text):
    item, findings = load(text if isinstance(text, bytes) else text.encode())
    assert findings == []
    return item.data


@pytest.mark.parametrize("header", ["", "%YAML 1.1\n---\n"])
def test_words_and_dates_stay_text_in_any_yaml_version(header):
    assert data(f"{header}on: [no, off, 2030-01-31, 1:30, 007, 1_000, .inf, '1', !!str 2]") == {
        "on": ["no", "off", "2030-01-31", "1:30", "007", "1_000", ".inf", "1", "2"]
    }


def test_numbers_are_exact():
    assert data("[0.1, 1.0, 1e3, -9007199254740993, true, ~]") == [
        Decimal("0.1"),
        1,
        1000,
        -(2**53) - 1,
        True,
        None,
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_reads_the_same_however_it_was_saved(encoding, newline):
    item, _ = load("a: café\nb:\n  - |\n    x\n".replace("\n", newline).encode(encoding))
    assert item.data == {"a": "café", "b": ["x\n"]}
    assert (item.value["b"].line, item.value["b"].value[0].line) == (2, 3)


def test_json_is_read_with_its_escapes():
    assert data(json.dumps({"mood": "🙂"})) == {"mood": "🙂"}


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (r'"\uD83D\uDE42"', "🙂"),
        (r'"\\ud83d\\ude42"', r"\ud83d\ude42"),
        (r"'\ud83d\ude42'", r"\ud83d\ude42"),
        (r"\0ud83d \00ude42", r"\0ud83d \00ude42"),
    ],
)
def test_two_halves_of_a_character_are_joined_only_where_they_are_escapes(written, meant):
    assert data(f"a: {written}") == {"a": meant}


def test_a_type_or_a_url_needs_no_quotes_in_brackets():
    assert data("{a: string?, b: x ?? 1, c: http://h/?q}") == {
        "a": "string?",
        "b": "x ?? 1",
        "c": "http://h/?q",
    }


def test_aliases_and_merges_are_expanded():
    assert data("a: &base {x: 1, y: 2}\nb: {y: 3, <<: *base}\nc: *base") == {
        "a": {"x": 1, "y": 2},
        "b": {"x": 1, "y": 3},
        "c": {"x": 1, "y": 2},
    }


def test_every_repeated_key_is_reported_at_its_line():
    _, findings = load(b"a: 1\na: 2\nb:\n  c: 1\n  c: 1\n")
    assert [(each.line, each.code) for each in findings] == [(2, "RIGOR-DSL-005"), (5, "RIGOR-DSL-005")]


LAUGHS = "a0: &a0 ha\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
DEEP_ALIASES = "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(80))


@pytest.mark.parametrize(
    ("source", "line", "cause"),
    [
        ("a: 1\nb: café".encode("cp1252"), 2, "UTF-8"),
        ("a: 1".encode("utf-16-le"), 1, "UTF-8"),
        (b"a:\n\tb: 1", 2, "not tabs"),
        (b"```yaml\na: 1\n```", 1, "Markdown"),
        (b"a: 1\nb: x ? y : z", 2, "quote a value"),
        ("a:\N{NO-BREAK SPACE}1\nb: 2".encode(), 2, "no-break spaces"),
        (b"a: 1\n---\nb: 2", 3, "second document"),
        (b"guard: ! done", 1, "as a tag"),
        (b"a: !!python/name:os.getcwd", 1, "as a tag"),
        (b"a: &a [*a]", 1, "No anchor"),
        (b"[a]: 1", 1, "must be text"),
        (b'a: "\\0"', 1, "U+0000"),
        (b'a: "\\UFFFFFFFF"', 1, "escape"),
        (b"%YAML 1.7\n---\na: 1", 1, "directive"),
        (rb'a: "\ud83d"', 1, "lone surrogate"),
        (b"a: &x.y 1", 1, "Name an anchor"),
        (b"a: {b:}", 1, "space after the colon"),
        (b"a: 1\nb: [1", 2, "brackets"),
        ("a: x\N{LINE SEPARATOR}y".encode(), 1, "U+2028"),
        (b"a: 1e999", 1, "100 significant digits"),
        (b"[" * 100_000, 1, "nested deeper"),
        (LAUGHS.encode(), 6, "Aliases expand"),
        (DEEP_ALIASES.encode(), 64, "nested deeper"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_a_finding_that_names_the_cause(source, line, cause):
    _, (finding,) = load(source)
    assert cause in finding.message
    assert finding.line == line
