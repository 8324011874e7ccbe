import pytest

from processes.engine.bpmn import read_bpmn
from processes.engine.layout import Artifact, Bounds, Lane
from tests.processes.engine.bpmn.models import file, graph_of


def shape(id, x=0, size=10, attributes=""):
    bounds = f'<dc:Bounds x="{x}" y="{x}" width="{size}" height="{size}"/>'
    return f'<di:BPMNShape bpmnElement="{id}" {attributes}>{bounds}</di:BPMNShape>'


def plane(*content):
    return f"<di:BPMNDiagram><di:BPMNPlane>{''.join(content)}</di:BPMNPlane></di:BPMNDiagram>"


def test_each_process_keeps_its_own_pool_lanes_notes_and_partners():
    edge = '<di:BPMNEdge bpmnElement="ask"><dd:waypoint x="1" y="2"/><dd:waypoint x="3" y="4"/></di:BPMNEdge>'
    content = """
        <collaboration>
          <participant id="shop" name="Shop" processRef="a"/><participant id="depot" processRef="b"/>
          <participant id="bank"/><messageFlow id="ask" sourceRef="one" targetRef="bank"/>
        </collaboration>
        <process id="a">
          <laneSet><lane id="desk" name="Desk"><flowNodeRef>one</flowNodeRef></lane></laneSet>
          <startEvent id="one"/><textAnnotation id="note"><text>Daily</text></textAnnotation>
        </process>
        <process id="b"><startEvent id="two"/></process>"""
    (shop, depot), _ = read_bpmn(file(content + plane(shape("one"), shape("two", 50), edge)))
    assert shop.name == "Shop"
    assert {pool.id for pool in shop.layout.pools} == {"shop", "bank"}
    assert shop.layout.lanes == [Lane(id="desk", name="Desk")]
    assert shop.layout.artifacts == [Artifact(id="note", tag="textAnnotation", text="Daily")]
    assert shop.layout.waypoints == {"ask": [(1, 2), (3, 4)]}
    assert [pool.id for pool in depot.layout.pools] == ["depot"]
    assert (depot.layout.shapes, depot.layout.associations) == ({"two": Bounds(50, 50, 10, 10)}, [])


@pytest.mark.parametrize(
    ("diagram", "collapsed"),
    [
        (plane(shape("x", size=100), shape("inner", 20)), set()),
        (plane(shape("x", size=100), shape("inner", 500)), {"x"}),
        (plane(shape("x", size=100)) + plane(shape("inner", 20)), {"x"}),
    ],
)
def test_a_subprocess_is_collapsed_when_its_contents_are_drawn_elsewhere(diagram, collapsed):
    graph = graph_of('<subProcess id="x"><startEvent id="inner"/></subProcess>', diagram)
    assert graph.layout.collapsed == collapsed


@pytest.mark.parametrize("x", ["NaN", "1e99", "left"])
def test_a_shape_with_impossible_coordinates_is_left_out(x):
    assert graph_of("", plane(shape("start", x))).layout.shapes == {}
