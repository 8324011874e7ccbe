from datetime import timedelta
from decimal import Decimal

import pytest

from processes.engine.bpmn import read_bpmn
from processes.engine.decisions import WaitKind
from processes.engine.nodes import EventSubprocess, IntegrationTask, Terminate, WorkerTask
from processes.engine.triggers import NEVER, Parameter, TimerForm
from tests.processes.engine.bpmn.models import WORKER, element, file, flow, graph_of, node_of, timer


def sources(expressions):
    return [expression.source for expression in expressions]


@pytest.mark.parametrize("prefix", ["flowable", "activiti", "camunda"])
def test_three_engines_attributes_are_read_alike(prefix):
    task = node_of(element("userTask", attributes=f'{prefix}:assignee="${{boss}}" {prefix}:async="true"'))
    assert task.assignee({"boss": "ada"}) == "ada"
    assert task.async_before


def test_candidates_come_from_attributes_and_from_potential_owners():
    owners = "<formalExpression>user(ada), group(sales), legal</formalExpression>"
    assignment = f"<resourceAssignmentExpression>{owners}</resourceAssignmentExpression>"
    role = f"<potentialOwner>{assignment}</potentialOwner>"
    task = node_of(element("userTask", role, 'flowable:candidateGroups="a, ${vars:getOrDefault(b, c)}"'))
    assert sources(task.candidate_users) == ["ada"]
    assert sources(task.candidate_groups) == ["a", "${vars:getOrDefault(b, c)}", "sales", "legal"]


def test_a_task_name_that_is_no_template_stays_text():
    assert node_of(element("userTask", attributes='name="Pay ${"')).label is None
    assert node_of(element("userTask", attributes='name="Pay ${n}"')).label({"n": 3}) == "Pay 3"


def test_a_worker_task_maps_what_goes_in_and_out():
    mappings = """<flowable:externalWorkerInParameter sourceExpression="${a + 1}" target="b"/>
                  <flowable:externalWorkerOutParameter source="c" target="d"/>"""
    task = node_of(element("serviceTask", "", f'{WORKER} waypost:stuckAfter="never"', mappings))
    assert (task.topic.source, task.stuck_after) == ("t", NEVER)
    assert task.inputs[0].source({"a": 1}) == 2
    assert task.outputs == [Parameter("c", "d")]


def test_a_send_task_calls_an_integration_or_throws_its_message():
    assert isinstance(node_of(element("sendTask", attributes='waypost:integration="bank"')), IntegrationTask)
    assert node_of(element("sendTask", attributes='messageRef="m"')).result.name.source == "paid"


def test_a_message_that_camunda_leaves_to_a_worker_is_a_job():
    definition = '<messageEventDefinition camunda:type="external" camunda:topic="mail"/>'
    event = node_of(element("endEvent", definition))
    assert isinstance(event, WorkerTask)
    assert (event.tag, event.topic.source) == ("endEvent", "mail")


def test_a_receive_task_without_a_message_listens_for_its_id():
    assert node_of(element("receiveTask")).trigger.name.source == "x"
    assert node_of(element("receiveTask", attributes='messageRef="own:m"')).trigger.name.source == "paid"


def test_a_call_activity_reads_camundas_way_of_passing_everything():
    mappings = '<camunda:in variables="all"/><camunda:in businessKey="#{execution.processBusinessKey}"/>'
    call = node_of(element("callActivity", "", 'calledElement="child"', mappings))
    assert (call.flow.source, call.inputs) == ("child", [])
    assert call.inherit_variables
    assert call.inherit_business_key


def test_a_loop_may_be_written_in_bpmns_own_words():
    loop = """<multiInstanceLoopCharacteristics isSequential="true"><loopDataInputRef>rows</loopDataInputRef>
        <inputDataItem name="row"/><completionCondition>${done}</completionCondition>
        </multiInstanceLoopCharacteristics>"""
    loop = node_of(element("task", loop)).loop
    assert (loop.sequential, loop.collection, loop.element_variable) == (True, "rows", "row")
    assert loop.completion.holds({"done": True})


def test_an_event_takes_its_key_from_the_signal_unless_it_has_its_own():
    signal = '<signal id="s" name="go" waypost:correlationKey="${a}" waypost:ttl="PT1H"/>'
    definition = '<signalEventDefinition signalRef="s"/>'
    thrown = node_of(element("endEvent", definition), signal).result
    assert (thrown.kind, thrown.key.source, thrown.ttl) == (WaitKind.SIGNAL, "${a}", timedelta(hours=1))
    own = node_of(element("endEvent", definition, 'waypost:correlationKey="${b}" waypost:ttl="PT0S"'), signal)
    assert (own.result.key.source, own.result.ttl) == ("${b}", timedelta())
    assert node_of(element("intermediateCatchEvent", definition), signal).trigger.key.source == "${a}"


def test_a_signal_may_be_kept_inside_its_request():
    signal = '<signal id="s" name="go" flowable:scope="processInstance"/>'
    assert node_of(element("endEvent", '<signalEventDefinition signalRef="s"/>'), signal).result.local


def test_boundary_events_interrupt_unless_they_say_otherwise():
    task = '<userTask id="a"/>'
    late = node_of(
        task + element("boundaryEvent", '<errorEventDefinition errorRef="e"/>', 'attachedToRef="a"')
    )
    assert (late.trigger.code, late.interrupting) == ("LATE", True)
    attributes = 'attachedToRef="a" cancelActivity="false"'
    reminder = node_of(task + element("boundaryEvent", timer("timeCycle", "R3/P1D"), attributes))
    assert (reminder.trigger.form, reminder.interrupting) == (TimerForm.CYCLE, False)


def test_a_terminate_event_says_how_far_it_reaches():
    event = node_of(element("endEvent", '<terminateEventDefinition activiti:terminateAll="true"/>'))
    assert event.result == Terminate(all=True)


def test_a_link_is_a_flow_that_is_not_drawn():
    link = '<linkEventDefinition name="on"/>'
    catch = f'<intermediateCatchEvent id="there">{link}</intermediateCatchEvent>'
    (edge,) = graph_of(element("intermediateThrowEvent", link) + catch).flows
    assert (edge.source, edge.target, edge.link) == ("x", "there", True)


def test_missing_ids_are_made_up_without_taking_one_that_is_used():
    start = f'<startEvent id="due">{timer("timeDuration", "P1D")}</startEvent>'
    handler = f'<subProcess triggeredByEvent="true">{start}</subProcess>'
    graph = graph_of(f'<task id="flow-1"/>{flow("start", "flow-1") * 2}{handler}')
    assert [edge.id for edge in graph.flows] == ["flow-2", "flow-3"]
    assert isinstance(graph.nodes[graph.nodes["due"].parent], EventSubprocess)


def test_the_default_flow_is_marked():
    body = element("exclusiveGateway", attributes='default="b"') + '<task id="y"/>'
    graph = graph_of(body + flow("x", "y", " ${n > 1} ", id="a") + flow("x", "y", id="b"))
    assert [edge.default for edge in graph.flows] == [False, True]
    assert graph.flows[0].condition.holds({"n": 2})


@pytest.mark.parametrize(
    ("kind", "text", "value"),
    [
        ("string", "007", "007"),
        ("long", "007", 7),
        ("double", "1.10", Decimal("1.1")),
        ("boolean", "false", False),
        ("json", '{"a": [1]}', {"a": [1]}),
        ("datetime", "", None),
    ],
)
def test_data_objects_are_the_first_variables(kind, text, value):
    attributes = f'name="v" itemSubjectRef="xsd:{kind}"'
    graph = graph_of(element("dataObject", "", attributes, f"<flowable:value>{text}</flowable:value>"))
    assert graph.defaults == {"v": value}


def test_a_request_begins_at_the_plain_start_event_or_else_the_first():
    daily = f'<startEvent id="daily">{timer("timeCycle", "R/P1D")}</startEvent>'
    content = f'<process id="a">{daily}<startEvent id="plain"/></process><process id="b">{daily}</process>'
    assert [graph.initial for graph in read_bpmn(file(content))[0]] == ["plain", "daily"]


def test_a_process_can_limit_who_starts_it():
    (graph,), _ = read_bpmn(file('<process id="a" waypost:allowedRoles="hr, it"><startEvent/></process>'))
    assert graph.start_roles == {"hr", "it"}
