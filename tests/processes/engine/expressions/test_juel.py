from decimal import Decimal

import pytest

from processes.engine.errors import StepError
from processes.engine.expressions import ExpressionError, compile_template

NAMES = {
    "done": True,
    "count": 3,
    "digits": "12",
    "word": "s3cret",
    "nothing": None,
    "sizes": [1, 2, 3],
    "order": {"price": 120, "lines": []},
    "execution": {"processInstanceBusinessKey": "K-1"},
}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("plain $ {text}", "plain $ {text}"),
        ("", ""),
        ("\n  #{count}\n", 3),
        ("${count}${count}", "33"),
        ("${done}/${nothing}/${count / 2}", "true//1.5"),
        (r"\${count} ${'}'}", "${count} }"),
        ("${count / 5 >= 0.5}", True),
        ("${count div 2 + count mod 2}", Decimal("2.5")),
        ("${digits + 1}", 13),
        ("${nothing + 1}", 1),
        ("${done == 'true' && digits == 12 && digits > 9}", True),
        ("${digits > '9'}", False),
        ("${count eq 3 and count ne 4 and count lt 4 and count ge 3}", True),
        ("${nothing < 1 || nothing > 1 || nothing == 0}", False),
        ("${!nothing && !word}", True),
        ("${empty nothing and empty order.lines and not empty sizes and not empty count}", True),
        ("${count == 1 ? 'one' : count == 3 ? 'three' : 'many'}", "three"),
        ("${sizes[0] + sizes[-1] + order['price']}", 124),
        ("${order.absent.deeper == null && sizes[9] == null}", True),
        ("${word.substring(0, 2).concat('-').toUpperCase()}", "S3-"),
        ("${sizes.size() == 3 && sizes.contains(2) && order.containsKey('price')}", True),
        ("${digits.equals(12)}", False),
        ("${order.get('price').toString()}", "120"),
        ("${execution.getVariable('count') + 1}", 4),
        ("${execution.getVariable('absent') == null && execution.hasVariable('nothing')}", True),
        ("${execution.getProcessInstanceBusinessKey()}", "K-1"),
        ("${vars:get(absent)}", None),
        ("${vars:getOrDefault(absent, 2) * variables:getOrDefault('count', 0)}", 6),
        ("${var:exists(count) && !var:exist(nothing)}", True),
        ("${var:isEmpty(absent) && var:notEmpty(word)}", True),
        ("${var:eq(count, 3.0) && var:ne(count, 4)}", True),
        ("${var:equals(digits, 12) || var:notEquals(absent, 1)}", False),
        ("${var:contains(sizes, 1, 2) && var:containsAny(sizes, 9, 3) && var:contains(word, 'cr')}", True),
        ("${var:contains(sizes, 1, 9) || var:containsAny(absent, 1)}", False),
        ("${var:gt(count, 2) && var:gte(count, 3) && var:lessThan(count, 4) && var:lte(count, 3)}", True),
        ("${var:lowerThan(absent, 1)}", False),
        ("${variables:base64(digits)}", "MTI="),
    ],
)
def test_a_template_follows_flowables_rules(text, expected):
    value = compile_template(text)(NAMES)
    assert (value, type(value)) == (expected, type(expected))


@pytest.mark.parametrize(
    "text",
    [
        "${absent}",
        "${word + 1}",
        "${word == 1}",
        "${done == 1}",
        "${!count}",
        "${word.length}",
        "${count.size()}",
        "${word.substring(2, 99)}",
        "${execution.tenant}",
        "${count / 0}",
    ],
)
def test_what_flowable_cannot_work_out_is_an_error_that_quotes_no_value(text):
    with pytest.raises(StepError) as raised:
        compile_template(text)(NAMES)
    assert raised.value.code == "EVALUATION_ERROR"
    assert "s3cret" not in raised.value.message


@pytest.mark.parametrize("text", ["${nothing}", "${'true'}", "${done} ${done}"])
def test_a_condition_must_give_a_real_boolean(text):
    with pytest.raises(StepError, match="not true or false"):
        compile_template(text).holds(NAMES)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("${execution.setVariable('a', 1)}", "external worker"),
        ("${mailer.send(order)}", "external worker"),
        ("${date:format(due)}", "`vars:`"),
        ("${vars:gett(a)}", "Did you mean `vars:get`"),
        ("${vars:equals(a)}", "takes 2 argument"),
        ("${a in sizes}", "contains"),
        ("${}", "is empty"),
        ("total ${count", "never closed"),
    ],
)
def test_java_code_and_side_effects_are_refused_with_a_remedy(text, advice):
    with pytest.raises(ExpressionError, match=advice):
        compile_template(text)


@pytest.mark.parametrize(
    ("text", "constant"),
    [("PT5M", True), ("${1 + 1}", True), ("${1 / 0}", False), ("a ${b}", False), ("${var:get(b)}", False)],
)
def test_a_template_is_constant_if_it_needs_no_variable(text, constant):
    assert compile_template(text).constant is constant


@pytest.mark.parametrize(
    ("text", "blank"),
    [("go-${nothing}", True), ("${nothing}", True), ("${count} ${word}", False), ("go", False)],
)
def test_a_template_tells_when_a_part_came_out_blank(text, blank):
    assert compile_template(text).has_blank_part(NAMES) is blank
