"""Parallel gateways that wait for a token which cannot come."""

from collections.abc import Iterator, Sequence

from processes.engine.checks.dominators import dominators
from processes.engine.checks.routes import TOP, Routes, shown, trail
from processes.engine.elements import Edge
from processes.engine.findings import Finding
from processes.engine.nodes import BoundaryEvent, EventGateway, ExclusiveGateway, ParallelGateway, StartEvent

Place = str | tuple[str, str, str]  # A node, or a flow as its id, source and target.


def deadlocks(routes: Routes) -> Iterator[Finding]:
    incoming = routes.graph.incoming
    if joins := [n.id for n in routes.reached if isinstance(n, ParallelGateway) and len(incoming[n.id]) > 1]:
        above: dict[Place, Place] = dominators(TOP, lambda place: _following(routes, place))
        for join in joins:
            if reason := _why_never(routes, above, join, incoming[join]):
                message = (
                    f"The parallel gateway `{join}` waits for all its flows, and can never fire: {reason}"
                )
                yield routes.warn(join, "WP-DEADLOCK", message)


def _place(flow: Edge) -> Place:
    return flow.id, flow.source, flow.target


def _following(routes: Routes, place: Place) -> Sequence[Place]:
    if isinstance(place, tuple):
        return [place[2]]
    return [*map(_place, routes.leaving[place]), *routes.set_off_by(place)]


def _why_never(routes: Routes, above: dict[Place, Place], join: str, flows: Sequence[Edge]) -> str:
    """Walk up from each flow through the places that its token must have passed, and see where two meet."""
    met: dict[Place, tuple[Place, Edge]] = {}
    for flow in flows:
        place = _place(flow)
        if place not in above:
            return f"no token reaches `{flow.source}`. Connect that, or remove its flow."
        while place != above[join]:
            below, place = place, above[place]
            if place == join:
                advice = "Merge the loop at an exclusive gateway."
                return f"the flow from `{flow.source}` gets a token only after it has fired. {advice}"
            if place in met:
                other_below, other = met[place]
                if _exclude_each_other(routes, place, below, other_below):
                    return _only_one(routes, place, other, flow)
                break
            met[place] = below, flow
    return ""


def _exclude_each_other(routes: Routes, place: Place, *ways: Place) -> bool:
    outcomes = {_outcome(routes, place, way) for way in ways}
    return len(outcomes) > 1 and None not in outcomes


def _outcome(routes: Routes, place: Place, way: Place) -> Place | None:
    """The ways out of a place that are alternatives have different outcomes. Any other way has none."""
    nodes = routes.graph.nodes
    if isinstance(way, tuple):
        return way if isinstance(nodes[way[1]], ExclusiveGateway | EventGateway) else way[1]
    match nodes[way]:
        case BoundaryEvent(interrupting=True):
            return way
        case StartEvent() if place == TOP:
            return way
    return None


def _only_one(routes: Routes, choice: Place, *flows: Edge) -> str:
    who = f"`{choice}` lets a token go" if choice != TOP else "a request starts on"
    paths = " and ".join(shown(_back_from(routes, flow)) for flow in flows)
    return f"{who} only one of the ways {paths}. Merge them at an exclusive gateway."


def _back_from(routes: Routes, flow: Edge) -> Iterator[str]:
    yield flow.target
    yield from trail(routes.came_from, flow.source)
