import subprocess
import sys
from decimal import Decimal

import pytest

from processes.engine.errors import StepError
from processes.engine.expressions import ExpressionError, compile_guard, compose

NAMES = {
    "data": {
        "amount": Decimal("0.1"),
        "count": 3,
        "name": "s3cret",
        "blank": "",
        "nothing": None,
        "urgent": True,
        "lines": [{"sku": "a"}, {"sku": "b"}],
        "in": 1,
    },
    "roles": ["clerk"],
    "notes": "n" * 200_000,
}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("data.amount + 0.2 == 0.3", True),
        ("data.amount * 10", 1),
        ("1 + 2 * 3 - 4 / 8", Decimal("6.5")),
        ("-7 % 2", -1),
        ("9223372036854775807 + 1", 2**63),
        ("data.count > 2 and not data.urgent or data.count == 3", True),
        ("data.count > 2 && !data.urgent || false", False),
        ("data.nothing == null and data.name != null", True),
        ("'clerk' in roles and 'boss' not in roles and 'count' in data and '3c' in data.name", True),
        ("data.count in [1, 2]", False),
        ("[1] == [true]", False),
        ("data.lines[1].sku + data['lines'][-2].sku", "ba"),
        ("data.in", 1),
        ("has(data.count)", True),
        ("has(data.absent.deeper) or has(data.nothing) or has(data.lines[2])", False),
        ("has(data.absent) and data.absent > 1", False),
        ("data.absent ?? data.nothing ?? data.blank ?? 'last'", ""),
        ("data.urgent ? 'now' : data.absent", "now"),
        ("size(data.lines) + abs(-2) + max(1, 2) + min(1, 2) + sum([1, 0.5, 0.5])", 9),
        ("round(2.345, 2)", Decimal("2.35")),
        ("upper(trim(' a ')) + string(data.amount)", "A0.1"),
        ("'2030-01-01T12:00:00+02:00' < '2030-01-01T11:00:00Z'", True),
        (r"'it\'s'", "it's"),
    ],
)
def test_a_guard_is_worked_out_exactly(text, expected):
    value = compile_guard(text)(NAMES)
    assert (value, type(value)) == (expected, type(expected))


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("data.absent == 1", "data.absent"),
        ("data.absent == null", "data.absent"),
        ("data.nothing.deeper == 1", "data.nothing"),
        ("data[data.name]", "data[…]"),
        ("unknown", "unknown"),
        ("data.name == 1", "=="),
        ("data.urgent != 1", "!="),
        ("data.name > 1", ">"),
        ("data.nothing < 1", "<"),
        ("data.name + 1", "+"),
        ("data.name and true", "and"),
        ("not data.count", "not"),
        ("data.name in [1, 2]", "in"),
        ("1 / (data.count - 3)", "/"),
        ("size(data.count)", "size"),
        ("(data.name + 1) ?? 0", "+"),
        ("1e99 * 1e99", "*"),
        ("1e99 + 1e-99", "+"),
    ],
)
def test_a_missing_path_or_a_mismatch_is_an_error_that_quotes_no_value(text, named):
    with pytest.raises(StepError) as raised:
        compile_guard(text)(NAMES)
    assert raised.value.code == "EVALUATION_ERROR"
    assert f"`{named}`" in raised.value.message
    assert "s3cret" not in raised.value.message


@pytest.mark.parametrize("text", ["notes + notes", "string([notes, notes])"])
def test_text_cannot_grow_past_the_size_of_data(text):
    with pytest.raises(StepError, match="256 KiB"):
        compile_guard(text)(NAMES)


def test_a_condition_must_give_a_boolean():
    with pytest.raises(StepError, match="gave a number"):
        compile_guard("data.count").holds(NAMES)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("data.count = 1", "write `==`"),
        ("data.count >", "ends too early"),
        (" ", "is empty"),
        ("${data.count}", "Leave out"),
        ("'open", "Close the quotes"),
        ("data.lines.size()", r"Write `size\(data.lines\)`"),
        ("sizes(data.lines)", "Did you mean `size`"),
        ("size()", "takes 1 argument"),
        ("has('count')", "without quotes"),
        ("empty data.name", r"size\(x\) == 0"),
        ("1e999", "100 significant digits"),
        ("!" * 65 + "true", "nested deeper"),
        ("a" + ".b" * 900, "nested deeper"),
    ],
)
def test_what_cannot_run_is_refused_with_what_to_write(text, advice):
    with pytest.raises(ExpressionError, match=advice):
        compile_guard(text)


def test_an_expression_may_have_2000_characters_and_no_more():
    longest = "1+" * 999 + "10"
    assert compile_guard(longest)({}) == 1009
    with pytest.raises(ExpressionError, match="2,000 characters"):
        compile_guard(longest + "0")


def test_an_expression_knows_the_paths_that_it_reads():
    assert compile_guard("a.b.c > a.d[i.j].e and has(a['f']) and a.b.c").paths == (
        ("a", "b", "c"),
        ("a", "d"),
        ("i", "j"),
        ("a", "f"),
    )


def test_a_key_joined_from_an_empty_field_has_a_blank_part():
    assert compile_guard("data.name + '-' + data.blank").has_blank_part(NAMES)
    assert not compile_guard("data.name + ' ' + data.name").has_blank_part(NAMES)


def test_a_composed_value_works_out_its_nested_expressions():
    body = compose({"kind": "claim", "lines": [{"count": compile_guard("data.count")}]})
    assert body(NAMES) == {"kind": "claim", "lines": [{"count": 3}]}
    assert body.paths == (("data", "count"),)


def test_the_parser_is_not_built_until_an_expression_needs_it():
    script = "import sys, processes.engine.reading; print('lark' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


def test_a_condition_that_fails_is_quoted():
    with pytest.raises(StepError, match=r"null and a number\. The condition is `data\.nothing > 0`"):
        compile_guard("data.nothing > 0").holds(NAMES)
