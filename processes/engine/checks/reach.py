"""Nodes that no token gets to, and nodes that no token gets away from."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain

from processes.engine.checks.routes import Routes, explore, shown
from processes.engine.findings import Finding
from processes.engine.graph import Graph
from processes.engine.nodes import BoundaryEvent, EndEvent, ErrorThrow, StartEvent, Terminate
from processes.engine.states import State


def unreachable(routes: Routes) -> Iterator[Finding]:
    """One finding for each part that is cut off, at its first node."""
    covered = set(routes.came_from)
    lost = [node for node in routes.graph.nodes if node not in covered]
    led_to = {target for node in lost for target in routes.following(node)}
    for head in sorted(lost, key=led_to.__contains__):
        if head not in covered:
            part = explore([head], lambda node: [n for n in routes.following(node) if n not in covered])
            covered.update(part)
            others = f", nor the {len(part) - 1} after it" if len(part) > 1 else ""
            way = routes.advice(yaml="transition", bpmn="sequence flow")
            message = (
                f"No path leads from the start to `{head}`, so no request reaches it{others}. "
                f"Add a {way} to it, or remove it."
            )
            yield routes.warn(head, "WP-UNREACHABLE", message)


def traps(routes: Routes) -> Iterator[Finding]:
    """One finding for each dead end or endless loop."""
    onward = {node.id: _ways_on(routes, node.id) for node in routes.reached}
    before = defaultdict(list)
    for node, targets in onward.items():
        for target in targets:
            before[target].append(node)
    cut_short = _scopes_cut_short(routes)
    ends = [node for node in onward if _is_end(routes, node) or _lies_in(routes.graph, node, cut_short)]
    covered = set(explore(ends, before.__getitem__))
    for node in onward:
        if node not in covered:
            trap = _trap_ahead(node, onward)
            covered.update(explore(trap, lambda node: [n for n in before[node] if n not in covered]))
            yield _no_end(routes, trap, loops=bool(onward[trap[0]]))


def _ways_on(routes: Routes, node: str) -> list[str]:
    interruptions = (event.id for event in routes.graph.boundaries[node] if event.interrupting)
    return [*(edge.target for edge in routes.leaving[node]), *interruptions]


def _is_end(routes: Routes, node: str) -> bool:
    here = routes.graph.nodes[node]
    return here.terminal if isinstance(here, State) else not routes.leaving[node]


def _scopes_cut_short(routes: Routes) -> set[str]:
    """Those whose tokens can be cancelled, so that a loop in them needs no end of its own."""
    scopes = set()
    for node in routes.reached:
        match node:
            case BoundaryEvent(interrupting=True):
                scopes.add(node.attached_to)
            case StartEvent(interrupting=True) if node.trigger and node.parent:
                scopes.add(routes.graph.nodes[node.parent].parent)
            case EndEvent(result=Terminate(all=True)):
                scopes.add("")
            case EndEvent(result=Terminate() | ErrorThrow()):
                scopes.add(node.parent)
    return scopes


def _lies_in(graph: Graph, node: str, scopes: set[str]) -> bool:
    return not scopes.isdisjoint(graph.outwards(graph.nodes[node].parent))


def _trap_ahead(node: str, onward: dict[str, list[str]]) -> list[str]:
    """Walk on until a node comes round again, or has no way on."""
    walked: dict[str, int] = {}
    while node not in walked and onward[node]:
        walked[node] = len(walked)
        node = onward[node][0]
    return list(walked)[walked[node] :] if node in walked else [node]


def _no_end(routes: Routes, trap: list[str], *, loops: bool) -> Finding:
    first = trap[0]
    path = f"The loop: {shown(chain([first], reversed(trap)))}" if loops else f"Path: {routes.way_to(first)}"
    advice = routes.advice(
        yaml="Add a transition that leads to a terminal state, or set `terminal: true`.",
        bpmn="Add a sequence flow that leaves the loop.",
    )
    risk = f"No end can be reached from `{first}`, so a request that gets there never completes."
    return routes.warn(first, "WP-NO-END", f"{risk} {path}. {advice}")
