"""The flows that are timed. Those that Waypost alone runs are the files in this folder."""

from collections.abc import Mapping
from itertools import pairwise

PAYLOAD = {"amount": 480, "remark": "checked against the order", "labels": ["urgent", "export"]}
STEPS = range(3)
BATCH = 100
CALLS_AT_ONCE = 64  # By each worker.
SIGNAL = "Release"


def chain(key: str, nodes: Mapping[str, str], declarations: str = "") -> str:
    """A BPMN process that passes the nodes in turn. In a node's XML, `{}` stands for its id."""
    nodes = {"start": '<startEvent id="{}"/>', **nodes, "end": '<endEvent id="{}"/>'}
    elements = [xml.replace("{}", name) for name, xml in nodes.items()]
    lines = [f'<sequenceFlow id="to-{b}" sourceRef="{a}" targetRef="{b}"/>' for a, b in pairwise(nodes)]
    return (
        '<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL" targetNamespace="urn:bench"'
        f' xmlns:flowable="http://flowable.org/bpmn" id="model">{declarations}'
        f'<process id="{key}" isExecutable="true">{"".join(elements + lines)}</process></definitions>'
    )


def _catch(kind: str, name: str) -> str:
    definition = f'<{kind}EventDefinition {kind}Ref="{name}"/>'
    return f'<intermediateCatchEvent id="{{}}">{definition}</intermediateCatchEvent>'


# The lifecycle in BPMN, in the form that each peer runs fastest.
RECEIVE_TASKS = chain("Lifecycle", {f"step{n}": '<receiveTask id="{}"/>' for n in STEPS})
MESSAGE_EVENTS = chain(
    "Lifecycle",
    {f"step{n}": _catch("message", f"Step{n}") for n in STEPS},
    "".join(f'<message id="Step{n}" name="Step{n}"/>' for n in STEPS),
)

LISTENER = chain(
    "Listener", {"waiting": _catch("signal", SIGNAL)}, f'<signal id="{SIGNAL}" name="{SIGNAL}"/>'
)

PACKING = chain(
    "Packing",
    {
        "pack": '<serviceTask id="{}" flowable:type="external-worker" flowable:topic="pack">'
        '<multiInstanceLoopCharacteristics flowable:collection="items" flowable:elementVariable="item"/>'
        "</serviceTask>"
    },
)
