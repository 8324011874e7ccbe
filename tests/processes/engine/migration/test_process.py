import pytest

from processes.engine.decisions import Ending
from processes.engine.nodes import (
    BoundaryEvent,
    CatchEvent,
    EventGateway,
    EventSubprocess,
    IntegrationTask,
    StartEvent,
    Subprocess,
    UserTask,
)
from tests.processes.engine.interpreter.driver import Request, fails
from tests.processes.engine.interpreter.models import after, message, process, times
from tests.processes.engine.migration.moving import move

PLAIN = "start > a > end"
WRAPPED = "start > sub > end\nsub.start > sub.a"
PARALLEL = "start > and1 > a > and2 > c\nand1 > b > and2"


def reminder(host, duration="PT1H"):
    return BoundaryEvent(id="late", attached_to=host, trigger=after(duration), interrupting=False)


def test_a_timer_keeps_its_due_time_into_a_new_subprocess_and_out_again():
    plain = process(PLAIN + "\nlate > chase", reminder("a"))
    request = Request(plain)
    task, timer = request.waits.values()
    request.advance("PT30M")

    move(request, process(WRAPPED + "\nlate > chase", reminder("sub")), a="sub.a")
    assert (request.waiting, request.waits[timer.number]) == (["sub.a"], timer)
    move(request, plain, **{"sub.a": "a"})

    assert list(request.waits.values()) == [task, timer]


def test_a_changed_timer_counts_from_the_move_and_a_spent_one_stays_spent():
    request = Request(process(PLAIN + "\nlate > end", reminder("a")))
    request.advance("PT1H")
    move(request, process(PLAIN + "\nlate > end", reminder("a")))
    assert len(request.waits) == 1
    move(request, process(PLAIN + "\nlate > end", reminder("a", "PT2H")))
    assert [len(request.advance("PT1H")) for _ in range(2)] == [0, 1]


def test_an_event_subprocess_comes_and_goes():
    handler = [EventSubprocess(id="on"), StartEvent(id="on.start", trigger=message("stop"))]
    request = Request(process(PLAIN))
    move(request, process(PLAIN + "\non.start > on.tidy", *handler))
    assert sorted(wait.name for wait in request.waits.values()) == ["a", "stop"]
    move(request, process(PLAIN))
    assert [wait.name for wait in request.waits.values()] == ["a"]


def test_a_catch_that_is_now_behind_an_event_gateway_gets_its_timer():
    paid = CatchEvent(id="paid", trigger=message("paid"))
    request = Request(process("start > paid", paid))
    race = [EventGateway(id="race"), paid, CatchEvent(id="late", trigger=after("PT1H"))]

    assert list(move(request, process("start > race > paid\nrace > late > chase", *race)).kept) == [1]

    request.advance("PT1H")
    assert request.waiting == ["chase"]


def test_a_token_that_is_mapped_to_another_kind_of_node_enters_it():
    request = Request(process(PLAIN))
    move(request, process("start > end"), a="end")
    assert request.ending == Ending()


def test_a_join_that_lost_the_branch_it_waited_for_fires():
    request = Request(process("start > and1 > a > and2 > c\nand1 > and2\nand1 > xor > and2"))
    move(request, process("start > and1 > a > end\nand1 > and2 > c\nand1 > xor > and2"))
    assert request.waiting == ["a", "c"]


def test_a_token_before_the_split_is_no_partner_for_one_that_is_past_it():
    request = Request(process("start > work\nlate > a", reminder("work")))
    request.advance("PT1H")
    with fails("UNSAFE_MIGRATION"):
        move(request, process("start > work\nlate > and1 > a > and2\nand1 > b > and2", reminder("work")))


def test_the_items_of_a_loop_move_with_it():
    request = Request(process(PLAIN, UserTask(id="a", loop=times(3))))
    request.send("a")
    assert len(move(request, process("start > b > c", UserTask(id="b", loop=times(9))), a="b").kept) == 2
    request.send("b")
    request.send("b")
    assert request.waiting == ["c"]


@pytest.mark.parametrize(
    ("old", "new", "mapping", "why"),
    [
        (process(PLAIN), process(PARALLEL), {}, "`and2` would wait for a branch"),
        (process(PARALLEL), process("start > a > b > c"), {}, "`b` would run twice"),
        (process(PLAIN, UserTask(id="a", loop=times(2))), process(PLAIN), {}, "no longer loops"),
        (
            process(PLAIN),
            process(WRAPPED, Subprocess(id="sub", loop=times(2))),
            {"a": "sub.a"},
            "into the loop",
        ),
        (
            process(WRAPPED, Subprocess(id="sub", variables={"x": 1})),
            process(PLAIN),
            {"sub.a": "a"},
            "would lose",
        ),
        (process(PLAIN, IntegrationTask(id="a", integration="bank")), process(PLAIN), {}, "is under way"),
    ],
)
def test_what_cannot_be_moved_safely_says_why(old, new, mapping, why):
    with fails("UNSAFE_MIGRATION") as caught:
        move(Request(old), new, **mapping)
    assert why in caught.value.message
