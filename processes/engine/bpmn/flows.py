"""Sequence flows, and the links that stand in for them."""

from collections.abc import Iterator
from itertools import count

from processes.engine.bpmn import values
from processes.engine.bpmn.elements import Element
from processes.engine.bpmn.scopes import Contents
from processes.engine.elements import Node, SequenceFlow
from processes.engine.expressions import Expression
from processes.engine.nodes import EventGateway, EventSubprocess, ParallelGateway


def read_flows(contents: Contents) -> list[SequenceFlow]:
    free_ids = (id for number in count(1) if (id := f"flow-{number}") not in contents.elements)
    flows = [flow for element in contents.flows if (flow := _flow(element, contents, free_ids))]
    for id in contents.nodes:
        _check_default(contents.elements[id], contents)
    return flows + list(_links(contents, free_ids))


def _flow(element: Element, contents: Contents, free_ids: Iterator[str]) -> SequenceFlow | None:
    source, target = _end(element, "sourceRef", contents), _end(element, "targetRef", contents)
    condition = values.condition(element.one("conditionExpression"))
    skip = values.skip(element)
    if source is None or target is None:
        return None
    if problem := _misconnection(source, target):
        element.error("WP-BAD-FLOW", f"It leads from `{source.id}` to `{target.id}`, {problem}")
    default = bool(element.id) and contents.elements[source.id].get("default") == element.id
    return SequenceFlow(
        id=element.id or next(free_ids),
        source=source.id,
        target=target.id,
        name=element.name,
        line=element.line,
        condition=_if_heeded(element, condition, source, default),
        default=default,
        skip=skip,
    )


def _end(flow: Element, attribute: str, contents: Contents) -> Node | None:
    id = flow.get(attribute)
    if id not in contents.nodes:
        problem = f"`{id[:80]}` is no node of this process" if id else "is missing"
        flow.error("WP-BAD-REFERENCE", f"Its {attribute} {problem}. Connect that end, or remove the flow.")
    return contents.nodes.get(id)


def _misconnection(source: Node, target: Node) -> str:
    if source.parent != target.parent:
        return "across the border of a subprocess. Connect it to the subprocess itself."
    if target.tag in ("startEvent", "boundaryEvent"):
        return "but no flow may enter a start or boundary event. Lead it to the node behind."
    if source.tag == "endEvent":
        return "but no flow may leave an end event. Use an intermediate event."
    if isinstance(source, EventSubprocess) or isinstance(target, EventSubprocess):
        return "but an event subprocess has no flows. Remove the flow, or use an ordinary subprocess."
    if isinstance(source, EventGateway) and target.tag not in ("intermediateCatchEvent", "receiveTask"):
        return "but an event-based gateway chooses between events. Put a catch event in between."
    return ""


def _if_heeded(flow: Element, condition: Expression | None, source: Node, default: bool) -> Expression | None:
    if condition is not None and default:
        flow.warn("WP-IGNORED", "The condition of a default flow has no effect. Remove it.")
    elif condition is not None and isinstance(source, ParallelGateway | EventGateway):
        flow.warn("WP-IGNORED", f"`{source.id}` reads no conditions. Remove it, or use an inclusive gateway.")
    else:
        return condition
    return None


def _check_default(node: Element, contents: Contents) -> None:
    if id := node.get("default"):
        flow = contents.elements.get(id)
        if flow is None or flow.attributes.get("sourceRef") != node.id:
            message = f"Its default `{id[:80]}` is no flow that leaves it. Choose one that does."
            node.error("WP-BAD-REFERENCE", message)


def _links(contents: Contents, free_ids: Iterator[str]) -> Iterator[SequenceFlow]:
    catches: dict[tuple[str, str], Node] = {}
    for node, name in _link_events(contents, "intermediateCatchEvent"):
        if (first := catches.setdefault((node.parent, name), node)) is not node:
            message = f'`{first.id}` also catches the link "{name}". Rename one.'
            contents.elements[node.id].error("WP-DUPLICATE", message)
    for node, name in _link_events(contents, "intermediateThrowEvent"):
        if catch := catches.get((node.parent, name)):
            yield SequenceFlow(id=next(free_ids), source=node.id, target=catch.id, line=node.line, link=True)
        else:
            message = f'Nothing in its scope catches the link "{name}". Add a link catch event of that name.'
            contents.elements[node.id].error("WP-BAD-REFERENCE", message)


def _link_events(contents: Contents, tag: str) -> Iterator[tuple[Node, str]]:
    for node in contents.nodes.values():
        if node.tag == tag and (link := contents.elements[node.id].one("linkEventDefinition")):
            yield node, link.name or node.name
