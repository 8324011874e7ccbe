"""Flows to draw, and what to ask of the result."""

import dataclasses
from itertools import combinations, pairwise

from lxml import etree
from msgspec.structs import replace

from orchestrator.diagrams import draw
from orchestrator.diagrams.arranging import arrange
from orchestrator.diagrams.geometry import around, grown, hull, overlap
from orchestrator.diagrams.notation import face_of, lines_of
from processes.engine.bpmn import sketch_bpmn
from processes.engine.reading import Format, read


def bpmn(body, shapes=None, edges=None):
    """`shapes` gives x, y, width and height by id, and `edges` gives waypoints."""
    drawn = [
        f'<di:BPMNShape bpmnElement="{id}">'
        f'<dc:Bounds x="{x}" y="{y}" width="{w}" height="{h}"/></di:BPMNShape>'
        for id, (x, y, w, h) in (shapes or {}).items()
    ]
    for id, points in (edges or {}).items():
        waypoints = "".join(f'<dd:waypoint x="{x}" y="{y}"/>' for x, y in points)
        drawn.append(f'<di:BPMNEdge bpmnElement="{id}">{waypoints}</di:BPMNEdge>')
    return f"""<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL"
        xmlns:di="http://www.omg.org/spec/BPMN/20100524/DI" xmlns:dc="http://www.omg.org/spec/DD/20100524/DC"
        xmlns:dd="http://www.omg.org/spec/DD/20100524/DI">
      <signal id="go" name="Go"/><process id="p">{body}</process>
      <di:BPMNDiagram><di:BPMNPlane>{"".join(drawn)}</di:BPMNPlane></di:BPMNDiagram>
    </definitions>"""


def model(*args, **kwargs):
    return sketch_bpmn(bpmn(*args, **kwargs).encode())[0]


def flows(*chains):
    """`flows("a b c")` joins a to b and b to c, with flows whose ids are "a-b" and "b-c"."""
    pairs = [pair for chain in chains for pair in pairwise(chain.split())]
    return "".join(f'<sequenceFlow id="{a}-{b}" sourceRef="{a}" targetRef="{b}"/>' for a, b in pairs)


def machine(text):
    reading = read(text.encode(), Format.YAML)
    assert reading.valid, reading.findings
    return reading.graphs[0]


def without_coordinates(graph):
    layout = replace(graph.layout, shapes={}, waypoints={}, labels={}, collapsed=frozenset())
    return dataclasses.replace(graph, find_layout=lambda: layout)


def drawn(graph, **overlay):
    """Parsed as XML, with plain tag names."""
    return etree.fromstring(draw(graph, **overlay).replace(' xmlns="http://www.w3.org/2000/svg"', "", 1))


def nodes_in(picture):
    return {each.get("data-node"): each for each in picture.xpath("//*[@data-node]")}


def of_class(element, name):
    return [each for each in element.iter() if name in each.get("class", "").split()]


def texts_in(element):
    return ["".join(text.itertext()) for text in element.iter("text")]


def flaws_in_arrangement(graph):
    """Overlaps, lines that cross a box or are missing, and nodes outside their frames."""
    plan = arrange(graph, lines_of(graph))
    frames = {node.parent for node in graph.nodes.values()}
    solids = {id: box for id, box in plan.shapes.items() if id not in frames}
    boxes = plan.shapes | {f"label of {id}": label.box for id, label in plan.labels.items()}
    owners = {line.id: line.source for line in lines_of(graph)}

    def holders(id):
        id = id.removeprefix("label of ")
        node = graph.nodes.get(owners.get(id, id))
        if node is None:
            return frames  # An artifact lies in the frame of whatever it is tied to.
        return {*graph.outwards(node.parent), face_of(graph, node).attached_to}

    flaws = [f"{flow.id} is missing" for flow in graph.flows if not flow.link and flow.id not in plan.routes]
    for (a, one), (b, other) in combinations(boxes.items(), 2):
        if overlap(grown(one, -0.1), other) and a not in holders(b) and b not in holders(a):
            flaws.append(f"{a} overlaps {b}")
    for id, route in plan.routes.items():
        for leg in pairwise(route):
            span = hull(map(around, leg))
            flaws += [f"{id} crosses {each}" for each, box in solids.items() if overlap(span, grown(box, -1))]
    for node in graph.nodes.values():
        if node.parent:
            frame = grown(plan.shapes[node.parent], -1)
            if hull([frame, plan.shapes[node.id]]).width > frame.width + 0.1 or (
                hull([frame, plan.shapes[node.id]]).height > frame.height + 0.1
            ):
                flaws.append(f"{node.id} is outside its frame")
    return flaws
