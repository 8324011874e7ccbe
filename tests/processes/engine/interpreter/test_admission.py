import pytest

from processes.engine import interpreter
from processes.engine.actors import Actor, Audience
from processes.engine.decisions import WaitKind
from processes.engine.stimuli import Cause, Stimulus
from tests.processes.engine.interpreter.driver import ANN, EPOCH, Request, fails, refused
from tests.processes.engine.interpreter.models import machine

BOSS = Actor("bo", roles=("boss",))
CLERK = Actor("cy", roles=("clerk",))

APPROVAL = machine(
    """
    a:
      on:
        Go:
          - {to: done, allowedRoles: [boss], guard: event.data.sum < context.limit}
          - {to: failed, allowedRoles: [boss, clerk], guard: event.data.sum < 1000}
    """,
    events="{Go: {payload: {sum: integer}}, Paid: {payload: {}}}",
)


@pytest.mark.parametrize(
    ("actor", "sum", "state"), [(BOSS, 1, "done"), (BOSS, 500, "failed"), (CLERK, 1, "failed")]
)
def test_an_event_takes_the_first_transition_that_the_roles_and_the_guard_allow(actor, sum, state):
    request = Request(APPROVAL, {"limit": 100})
    event = Stimulus(Cause.EVENT, actor, "Go", {"sum": sum})
    admitted = interpreter.admit(APPROVAL, request.snapshot, event, EPOCH)
    advance = request.send("Go", event.data, actor=actor)
    assert (advance.state, advance.transition, advance.path) == (state, admitted, [admitted, state])


@pytest.mark.parametrize(
    ("event", "actor", "data", "code"),
    [
        ("Paid", ANN, {"x": 1}, "INVALID_EVENT"),
        ("Go", ANN, {"x": 1}, "FORBIDDEN"),
        ("Go", CLERK, {"sum": "many"}, "INVALID_DATA"),
        ("Go", CLERK, {"sum": 1000}, "GUARD_NOT_SATISFIED"),
        ("Go", BOSS, {"sum": 1}, "EVALUATION_ERROR"),
    ],
)
def test_an_event_is_checked_in_order(event, actor, data, code):
    with refused(code):
        Request(APPROVAL).send(event, data, actor=actor)


def test_a_state_opens_one_person_wait_for_all_who_can_act():
    [wait] = Request(APPROVAL).waits.values()
    assert (wait.kind, wait.audience) == (WaitKind.PERSON, Audience(("boss", "clerk")))
    assert (APPROVAL.events_at("a", CLERK), APPROVAL.events_at("a", ANN)) == (["Go"], [])


def test_one_open_transition_opens_the_wait_to_anyone():
    graph = machine("a: {on: {Go: {to: done, allowedRoles: [boss]}, Edit: {to: failed}}}")
    assert Request(graph).wait("a").audience is None


GUARDED_START = machine(
    "a: {on: {Go: {to: done}}}",
    context='{count: integer, note: "string?", approved: boolean}',
    start="{allowedRoles: [clerk], inputSchema: {type: object, properties: {approved: false}}}",
)


def test_a_start_fills_in_the_typed_context():
    assert Request(GUARDED_START, {"count": 2}, actor=CLERK).data == {
        "count": 2,
        "note": None,
        "approved": False,
    }


def test_a_start_needs_a_role_unless_a_parent_request_makes_it():
    with refused("FORBIDDEN"):
        Request(GUARDED_START)
    assert Request(GUARDED_START, caught_above={}).state == "a"


@pytest.mark.parametrize("data", [{"approved": True}, {"count": "two"}, {"other": 1}])
def test_first_data_that_does_not_fit_is_the_fault_of_whoever_gave_it(data):
    with refused("INVALID_DATA"):
        Request(GUARDED_START, data, actor=CLERK)
    with fails("INVALID_DATA"):
        Request(GUARDED_START, data, caught_above={})


def test_a_correction_must_fit_the_typed_context():
    with refused("INVALID_DATA"):
        Request(GUARDED_START, actor=CLERK).correct(count="two")
