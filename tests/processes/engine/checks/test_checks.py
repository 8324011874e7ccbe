from collections import Counter
from datetime import timedelta
from pathlib import Path

import pytest

from processes.engine.checks import check
from processes.engine.nodes import (
    BoundaryEvent,
    CatchEvent,
    EndEvent,
    EventGateway,
    EventSubprocess,
    StartEvent,
    Terminate,
    ThrowEvent,
)
from processes.engine.reading import Format, compile_file, format_of, read
from tests.processes.engine.interpreter.models import after, broadcast, machine, message, process, signal
from tests.processes.engine.interpreter.random_models import RandomModel

EXAMPLES = Path(__file__).parents[4] / "examples" / "goods-receipt"
LATE, GLOBAL, NO_DEADLINE, EMPTY = "LATE-SUBSCRIBER", "GLOBAL-SIGNAL", "NO-DEADLINE", "EMPTY-NAME"


def codes(findings):
    return sorted(finding.code.removeprefix("WP-") for finding in findings)


def found(graph):
    return codes(check([graph]))


def example(name, old="", new=""):
    return (EXAMPLES / f"{name}.bpmn").read_text().replace(old, new).encode()


def catch(trigger, id="catch", **fields):
    return CatchEvent(id=id, trigger=trigger, **fields)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("position", [GLOBAL, LATE, NO_DEADLINE]),
        ("position-early", [GLOBAL, NO_DEADLINE]),
        ("position-message", [NO_DEADLINE]),
        ("position-deadline", []),
        ("position-keyed", [EMPTY, NO_DEADLINE]),
        ("delivery", [GLOBAL, NO_DEADLINE]),
        ("delivery-keyed", [NO_DEADLINE]),
    ],
)
def test_each_remedy_of_the_goods_receipt_silences_its_own_warning(name, expected):
    reading = read(example(name), Format.BPMN)
    assert (reading.valid, codes(reading.findings)) == (True, expected)


@pytest.mark.parametrize("node", ["unloaded", "split", "await-release"])
def test_the_early_branch_is_late_again_once_it_is_async(node):
    source = example("position-early", f' id="{node}"', f' id="{node}" flowable:async="true"')
    assert LATE in codes(read(source, Format.BPMN).findings)


def test_a_finding_has_the_line_the_path_and_the_remedy():
    source = example("position")
    [late] = [each for each in read(source, Format.BPMN).findings if LATE in each.code]
    assert b'id="await-release"' in source.splitlines()[late.line - 1]
    assert (
        "Path: unloaded → reserve-bin → await-release. Give the signal a `waypost:correlationKey`"
        in late.message
    )


def test_a_stored_flow_is_compiled_without_the_checks():
    assert compile_file(example("position"), Format.BPMN).findings == []


@pytest.mark.parametrize(
    ("flows", "late"),
    [
        ("start > pass > catch", False),
        ("start > xor > catch > xor", False),
        ("start > xor > catch > work > xor", True),
        ("start > sub > catch\nsub.start > sub.pass", False),
        ("start > sub > catch\nsub.start > sub.work", True),
        ("start > and1 > work > and2 > catch\nand1 > and2", True),
    ],
)
def test_a_subscriber_is_late_if_any_other_wait_lies_before_it(flows, late):
    assert (LATE in found(process(flows, catch(signal("go"))))) is late


def test_a_key_does_not_help_if_the_throw_keeps_nothing():
    hearer = process("start > work > catch", catch(signal("go", "k")))
    for ttl, late in [(None, False), (timedelta(), True)]:
        thrower = process("start > throw", ThrowEvent(id="throw", result=broadcast("go", "k", ttl=ttl)))
        assert (LATE in codes(check([hearer, thrower]))) is late


def test_signals_that_only_interrupt_or_stay_within_the_request_are_no_trap():
    stop = BoundaryEvent(id="stop", attached_to="work", trigger=signal("stop"))
    nodes = [stop, catch(signal("mine", local=True)), ThrowEvent(id="throw", result=broadcast("stop"))]
    assert found(process("start > work > catch > throw\nstop > end", *nodes)) == []


def test_a_timer_behind_the_gateway_is_a_deadline_but_does_not_close_the_window():
    nodes = [EventGateway(id="race"), catch(signal("go")), catch(after("PT1H"), "timeout")]
    assert found(process("start > work > race > catch\nrace > timeout", *nodes)) == [GLOBAL, LATE]


@pytest.mark.parametrize(
    ("waiting", "expected"),
    [
        ("on_signal: {Paid: done}", [GLOBAL, LATE, NO_DEADLINE]),
        ("on_signal: {Paid: {to: done, key: request.id}}, stuck_after: never", []),
        ("on_signal: {Paid: done}, on: {Go: done}, stuck_after: PT1H", []),
        ("on_message: {Paid: done}, after: {P1D: done}", []),
        ("on_message: {Paid: done}, after: {R3/P1D: {emit_command: reminder}}", [NO_DEADLINE]),
        ("on_message: {Paid: {to: done, key: request.businessKey, stuck_after: P1D}}", [EMPTY]),
        ("on: {Go: b, Edit: a, Paid: done}", []),
        ("on: {Go: b}", ["NO-END", "UNREACHABLE"]),
    ],
)
def test_a_state_machine_has_the_same_traps(waiting, expected):
    assert found(machine(f"a: {{on: {{Go: b, Edit: failed}}}}\nb: {{{waiting}}}")) == expected


@pytest.mark.parametrize(
    ("name", "flow", "defaults", "doubtful"),
    [
        ("paid-${id}", "", {}, True),
        ("paid-${id}", "", {"id": "7"}, False),
        ("paid-${id}", " if ${not empty id}", {}, False),
        ("${empty id ? 'paid' : id}", "", {}, False),
        ("${vars:getOrDefault(id, 'paid')}", "", {}, False),
        ("paid-${execution.processInstanceId}", "", {}, False),
    ],
)
def test_a_name_may_be_empty_unless_its_value_is_given_tested_or_has_a_fallback(
    name, flow, defaults, doubtful
):
    graph = process(f"start > catch{flow}", catch(message(name)), defaults=defaults)
    assert (EMPTY in found(graph)) is doubtful


def test_a_key_is_safe_only_if_every_way_sets_it():
    waiting = "\nb: {on_message: {Paid: {to: done, key: context.id}}, after: {P1D: failed}}"
    setting = "{to: b, update_context: {id: request.id}}"
    assert found(machine(f"a: {{on: {{Go: {setting}}}}}{waiting}")) == []
    assert found(machine(f"a: {{on: {{Go: {setting}, Edit: b}}}}{waiting}")) == [EMPTY]


def test_a_part_that_is_cut_off_is_reported_once_at_its_head():
    [finding] = check([process("start > end\nsecond > third\nfirst > second")])
    assert "to `first`, so no request reaches it, nor the 2 after it" in finding.message


def test_a_loop_needs_a_way_out_unless_something_can_cancel_it():
    loop = "start > and > xor > poll > xor\nand > work > end"
    [finding] = check([process(loop)])
    assert "The loop: xor → poll → xor" in finding.message
    assert found(process(loop, EndEvent(id="end", result=Terminate()))) == []
    handler = [EventSubprocess(id="on"), StartEvent(id="on.start", trigger=message("stop"))]
    assert found(process(loop + "\non.start > on.end", *handler)) == []


@pytest.mark.parametrize(
    ("flows", "reason"),
    [
        ("start > xor > a > and\nxor > b > and", "`xor` lets a token go only one of the ways"),
        ("start > and1 > a > and\nand1 > xor > b > and\nxor > and", "`xor` lets a token go only one"),
        ("start > a > and\nlate > and", "`a` lets a token go only one"),
        ("start > and > a > xor > and\nxor > end", "only after it has fired"),
        ("start > and\nlost > and", "no token reaches `lost`"),
    ],
)
def test_a_join_that_can_never_fire_says_why(flows, reason):
    late = [BoundaryEvent(id="late", attached_to="a", trigger=after("PT1H"))] * ("late" in flows)
    [finding] = [each for each in check([process(flows, *late)]) if each.code == "WP-DEADLOCK"]
    assert reason in finding.message


def test_well_formed_models_have_no_structural_findings():
    for seed in range(150):
        assert not {"DEADLOCK", "NO-END", "UNREACHABLE"} & set(found(RandomModel(seed).graph)), seed


def test_a_long_model_does_not_recurse_and_shows_the_end_of_its_paths():
    blocks = [f"and{n} > work{n} > and{n + 1}\nand{n} > and{n + 1}" for n in range(1500)]
    findings = list(
        check([process("\n".join(["start > and0", *blocks, "and1500 > catch"]), catch(signal("go")))])
    )
    assert codes(findings) == [GLOBAL, LATE, NO_DEADLINE]
    assert all("Path: … → " in finding.message for finding in findings)


def test_the_corpus_stays_publishable_and_few_of_its_models_are_warned_about(corpus):
    warned = Counter()
    for path in sorted((corpus / "models" / "flowable").rglob("*.xml")):
        reading = compile_file(path.read_bytes(), format_of(path))
        findings = list(check(reading.graphs))
        assert all(finding.severity == "warning" for finding in findings)
        warned[bool(findings)] += 1
    assert 0 < warned[True] < warned.total() / 5
