import json
from datetime import timedelta
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from processes.engine.decisions import WaitKind
from processes.engine.reading import Format, compile_file
from processes.engine.triggers import NEVER, TimerForm
from processes.engine.yaml.loading import load

FLOW = """\
process: Loan
spec_version: 1.10
unique_business_key: true
context: {total: decimal, visits: integer, note: string, ok: boolean, id: uuid?, due: datetime, reply: object}
start: {allowedRoles: [member], inputSchema: {type: object, required: [total]}}
events:
  - event_id: Borrow
    payload_schema:
      type: object
      properties: {days: integer, fee: decimal, remark: "string?"}
      required: [days, fee]
  - {event_id: Returned, inputSchema: {type: object}}
initial_state: shelved
states:
  shelved:
    on:
      Borrow:
        - to: lent
          allowedRoles: [member]
          guard: event.data.days <= 30
          update_context:
            visits: increment
            total: context.total + event.payload.fee
            note: on loan
            due: now
          actions:
            - {integration: catalogue, input: {loan: [request.id, 1.50]}, result: reply, on_refused: lost}
        - {emit_command: librarian}
  lent:
    stuck_after: P30D
    emit_command: {integration: mail, when: context.ok, dedupe_key: request.id, on_ok: {}}
    on_message:
      Returned: {to: shelved, key: context.id, stuck_after: never}
    on_signal:
      Returned: shelved
    after:
      R3/P7D: {emit_command: reminder}
      P1Y: lost
      context.due: {}
  lost: {terminal: true, invoke: accounts}
"""
NAMES = {
    "request": {"id": "r1"},
    "context": {"total": Decimal("0.1"), "visits": 4},
    "event": {"payload": {"fee": Decimal("0.2")}},
    "now": "2030-01-01T00:00:00+00:00",
}


def graph_of(text):
    reading = compile_file(text.encode(), Format.YAML)
    assert reading.findings == []
    return reading.graphs[0]


def findings_after(*changes):
    text = FLOW
    for old, new in changes:
        assert old in text
        text = text.replace(old, new, 1)
    return compile_file(text.encode(), Format.YAML).findings


@pytest.fixture(scope="module")
def loan():
    return graph_of(FLOW)


def test_the_head_of_a_flow_is_read(loan):
    assert (loan.key, loan.spec_version, loan.initial) == ("Loan", "1.10", "shelved")
    assert (loan.unique_business_key, loan.start_roles) == (True, {"member"})
    assert [each.code for each in loan.start_schema.violations({})] == ["EV-005"]


def test_a_typed_context_starts_with_values_that_fit_it(loan):
    nulls = dict.fromkeys(["total", "id", "due", "reply"])
    assert loan.defaults == {"visits": 0, "note": "", "ok": False, **nulls}
    assert loan.context.violations(loan.defaults) == []
    assert {each.path for each in loan.context.violations({**loan.defaults, "note": None, "x": 1})} == {
        "note",
        "x",
    }


def test_a_payload_is_closed_and_its_optional_fields_may_be_null(loan):
    assert loan.violations("Borrow", {"days": 1, "fee": 1, "remark": None}) == []
    found = loan.violations("Borrow", {"days": "1", "x": 1})
    assert {(each.code, each.path) for each in found} == {
        ("EV-003", "days"),
        ("EV-004", "x"),
        ("EV-005", "fee"),
    }


def test_transitions_are_named_after_their_place(loan):
    assert [(each.id, each.target, each.stays, each.line) for each in loan.transitions.values()] == [
        ("shelved.Borrow", "lent", False, 18),
        ("shelved.Borrow.actions.on_refused", "lost", False, 27),
        ("shelved.Borrow.2", "shelved", True, 28),
        ("lent.on_message.Returned", "shelved", False, 33),
        ("lent.on_signal.Returned", "shelved", False, 35),
        ("lent.after.R3/P7D", "lent", True, 37),
        ("lent.after.P1Y", "lost", False, 38),
        ("lent.after.context.due", "lent", True, 39),
        ("lent.emit_command.on_ok", "lent", True, 31),
    ]


def test_ids_stay_unique_and_short_whatever_the_states_are_called():
    states = {name: {"on": {"Go": [{"guard": "false"}, "a"]}} for name in ["a", "a.Go", "s" * 255, "s" * 254]}
    flow = {"process": "P", "events": {"Go": {}}, "initial_state": "a", "states": states}
    ids = graph_of(json.dumps(flow)).transitions.keys()
    assert len(ids - states.keys()) == 8
    assert max(map(len, ids)) <= 255


def test_updates_and_inputs_are_literals_or_expressions(loan):
    borrow = loan.transitions["shelved.Borrow"]
    assert {field: value(NAMES) for field, value in borrow.updates.items()} == {
        "visits": 5,
        "total": Decimal("0.3"),
        "note": "on loan",
        "due": NAMES["now"],
    }
    assert borrow.actions[0].input(NAMES) == {"loan": ["r1", Decimal("1.5")]}


def test_arithmetic_into_a_number_need_not_begin_with_a_path():
    graph = graph_of(FLOW.replace("visits: increment", "visits: 2 * (context.visits + 1)"))
    assert graph.transitions["shelved.Borrow"].updates["visits"](NAMES) == 10


def test_a_free_form_context_takes_any_field_and_counts_from_zero():
    graph = graph_of("\n".join(line for line in FLOW.splitlines() if not line.startswith("context:")))
    assert (graph.context, graph.defaults) == (None, {})
    assert graph.transitions["shelved.Borrow"].updates["visits"]({"context": {}}) == 1


def test_listeners_and_timers_become_exits(loan):
    message, signal, *timers = (exit.trigger for exit in loan.states["lent"].exits)
    assert (message.kind, message.key.source, message.stuck_after) == (WaitKind.MESSAGE, "context.id", NEVER)
    assert (signal.kind, signal.key, signal.stuck_after) == (WaitKind.SIGNAL, None, None)
    assert [timer.form for timer in timers] == [TimerForm.CYCLE, TimerForm.DURATION, TimerForm.DATE]
    assert loan.states["lent"].stuck_after == timedelta(days=30)


def test_events_may_be_a_map_in_which_a_repeat_is_ev_001():
    head = "process: P\ninitial_state: a\nstates: {a: {}}\nevents:\n  Go: {payload: {n: integer, m: uuid?}}\n"
    assert [each.path for each in graph_of(head).violations("Go", {})] == ["n"]
    (finding,) = compile_file(f"{head}  Go: {{}}".encode(), Format.YAML).findings
    assert (finding.line, finding.code) == (6, "EV-001")


RETURNED = "  - {event_id: Returned, inputSchema: {type: object}}\n"
MISTAKES = [
    (RETURNED, RETURNED * 2, 13, "EV-001", "line 12"),
    ("      Borrow:", "      Borow:", 17, "EV-002", "Did you mean `Borrow`?"),
    ("days: integer", "days: int", 10, "EV-003", "Did you mean `integer`?"),
    ("[days, fee]", "[day, fee]", 11, "EV-005", "Did you mean `days`?"),
    (RETURNED, RETURNED + RETURNED.replace("Returned", "book_lost"), 13, "EV-006", "Write `BookLost`"),
    ("to: lent", "to: lend", 18, "RIGOR-DSL-001", "Did you mean `lent`?"),
    ("initial_state: shelved", "initial_state: new", 13, "RIGOR-DSL-001", "Add it"),
    ("visits: increment", "visits: many", 22, "RIGOR-DSL-003", "integer, but is given string"),
    ("visits: increment", "visits: event.data.fee * 2", 22, "RIGOR-DSL-003", "is given decimal"),
    ("visits: increment", "visits: 9223372036854775808", 22, "RIGOR-DSL-003", "maximum"),
    ("note: on loan", "note: increment", 24, "RIGOR-DSL-003", "cannot be incremented"),
    ("note: on loan", "note: null", 24, "RIGOR-DSL-003", "is given null"),
    ("due: now", "due: tomorrow", 25, "RIGOR-DSL-003", "date-time"),
    ("due: now", "due: context.id", 25, "RIGOR-DSL-003", "is given uuid"),
    ("days <= 30", "days <= '30'", 20, "RIGOR-DSL-003", "integer and string"),
    ("days <= 30", "days", 20, "RIGOR-DSL-003", "needs boolean"),
    ("guard: event", "guard: not event", 20, "RIGOR-DSL-003", "in brackets"),
    ("data.days <=", "data.dayz <=", 20, "RIGOR-DSL-004", "Did you mean `days`?"),
    ("event.data.days <=", "visits <=", 20, "RIGOR-DSL-004", "Write `context.visits`"),
    ("context.total +", "context.total.net +", 23, "RIGOR-DSL-004", "is decimal"),
    ("[request.id,", "[request.ident,", 27, "RIGOR-DSL-004", "`request` has no such field"),
    ("P1Y: lost", "P1Y: {guard: event.data.x}", 38, "RIGOR-DSL-004", "A timer has no"),
    ("  lost: {", "  lent: {}\n  lost: {", 40, "RIGOR-DSL-005", "line 29"),
    ("note: on loan", "notes: on loan", 24, "RIGOR-DSL-006", "Did you mean `note`?"),
    ("result: reply", "result: answer", 27, "RIGOR-DSL-006", "Declare it"),
    ("invoke: accounts", "invoke: accounts, emit_command: mail", 40, "RIGOR-DSL-007", "Keep one"),
    ("invoke: accounts", "on: {Borrow: lent}", 40, "RIGOR-DSL-008", "`on`"),
    ("invoke: accounts", "emit_command: {integration: a, on_ok: lent}", 40, "RIGOR-DSL-008", "`on_ok`"),
    ("  shelved:\n", "  shelved:\n    invoke: a\n", 16, "WP-INITIAL-INVOKE", "Use `emit_command`"),
    ("  allowedRoles: [member]", "  allowed_roles: [member]", 19, "WP-UNKNOWN-KEY", "`allowedRoles`?"),
    ("  allowedRoles: [member]", "  allowedRoles:", 19, "WP-SHAPE", "`allowedRoles`"),
    ("{to: shelved,", "{allowedRoles: [a], to: shelved,", 33, "WP-UNKNOWN-KEY", "Use one of"),
    ("Returned: shelved", "Returned:", 35, "WP-SHAPE", "`to:` and a state"),
    ("terminal: true", "terminal: yes", 40, "WP-SHAPE", "`true` or `false`"),
    (", inputSchema: {type: object}}", "}", 12, "WP-MISSING-KEY", "properties: {}"),
    ("      required: [days, fee]\n", "", 8, "WP-MISSING-KEY", "`required`"),
    ("{integration: mail, ", "{", 31, "WP-MISSING-KEY", "`integration`"),
    ("remark:", "lastRemark:", 10, "WP-NAME", "Write `last_remark`"),
    ("process: Loan", f"process: {'L' * 256}", 1, "WP-NAME", "255"),
    ("invoke: accounts", "invoke: 'https://example.org'", 40, "WP-NAME", "never a URL"),
    ("total: decimal", "total: number", 4, "WP-UNKNOWN-TYPE", "`decimal`?"),
    ("inputSchema: {type: object}}", "inputSchema: {type: thing}}", 12, "WP-SCHEMA", "`type`"),
    ("days <= 30", "days = 30", 20, "WP-EXPRESSION", "write `==`"),
    ("P1Y", "10m", 38, "WP-TIMER", "PT10M"),
    ("stuck_after: P30D", "stuck_after: 30", 30, "WP-TIMER", "`never`"),
]


@pytest.mark.parametrize(
    ("old", "new", "line", "code", "advice"), MISTAKES, ids=[each[4] for each in MISTAKES]
)
def test_a_mistake_is_one_error_with_its_line_its_code_and_a_fix(old, new, line, code, advice):
    findings = findings_after((old, new))
    assert {(each.line, each.code, each.severity) for each in findings} == {(line, code, "error")}
    assert any(advice in each.message for each in findings)


def test_all_mistakes_are_reported_at_once_in_the_order_of_their_lines():
    findings = findings_after(
        ("P1Y", "soon"), ("to: lent", "to: x"), ("days: integer", "days: x"), ("start:", "x:")
    )
    assert [each.line for each in findings] == [5, 10, 18, 38]


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ("note: on loan", "note: ${context.note}", "WP-LITERAL"),
        ("{emit_command: librarian}", "{update_context: {note: event.data.remark}}", "WP-MAY-BE-ABSENT"),
        ("- {emit_command: librarian}", "- {}\n        - lost", "WP-SHADOWED"),
        ("[days, fee]", "[days, fee, remark]", "WP-OPTIONAL-REQUIRED"),
        ("allowedRoles: [member]", "allowedRoles: []", "WP-NO-ROLES"),
    ],
)
def test_what_runs_but_was_hardly_meant_is_a_warning(old, new, code):
    assert [(each.code, each.severity) for each in findings_after((old, new))] == [(code, "warning")]


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


DOCUMENT = json.dumps(load(FLOW.encode())[0].data, default=float)
WORDS = st.sampled_from(
    sorted(
        {
            word
            for holder, key in places(json.loads(DOCUMENT))
            for word in (key, holder[key])
            if type(word) is str
        }
    )
)
VALUES = st.recursive(
    WORDS
    | st.sampled_from([None, True, 0, 1.5, "", "context.reply.a[0] ?? []", "array<uuid>", "$ref", "items"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=2),
    max_leaves=4,
)


def assert_graph_or_error(source):
    reading = compile_file(source, Format.YAML)
    assert reading.valid == bool(reading.graphs)
    for graph in reading.graphs:
        assert {graph.initial, *(edge.target for edge in graph.edges)} <= graph.nodes.keys()


@settings(max_examples=100)
@given(st.integers(0, 10_000), VALUES)
def test_any_value_in_any_place_gives_a_graph_or_an_error(place, value):
    document = json.loads(DOCUMENT)
    holder, key = (found := list(places(document)))[place % len(found)]
    holder[key] = value
    assert_graph_or_error(json.dumps(document).encode())


@given(
    st.integers(0, len(FLOW)),
    st.integers(0, 9),
    st.binary(max_size=2) | st.text("&*!|>%?:-[]{},'\"\\\n\t a").map(str.encode),
)
def test_any_damage_to_a_file_gives_a_graph_or_an_error(start, length, noise):
    assert_graph_or_error(FLOW.encode()[:start] + noise + FLOW.encode()[start + length :])
