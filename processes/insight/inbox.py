"""The inbox: what waits for a person who has these roles."""

from collections.abc import Collection
from typing import NamedTuple
from uuid import UUID

from django.db.models import OuterRef, Q, Subquery, TextField
from django.db.models.functions import Cast
from django.db.models.lookups import Contains

from processes import graphs
from processes.engine.actors import Actor
from processes.engine.decisions import WaitKind
from processes.engine.graph import Graph
from processes.engine.nodes import UserTask
from processes.models import Flow, Wait


class Candidates(NamedTuple):
    """Two conditions on waits, of which an index serves the first."""

    places: Q
    admitted: Q


def candidates(actor: Actor, scopes: Collection[str]) -> Candidates:
    """A state is listed if one of its events names a role of the actor's, or if the request is their own.

    The database narrows the user tasks by text. `Wait.admits` has the last word.
    """
    in_audience = Q(audience__isnull=True)
    for name in [actor.subject, *actor.roles]:
        # JSON spells some characters in several ways, so such a name narrows nothing.
        spelt = Q(Contains(Cast("audience", TextField()), f'"{name}"'))
        in_audience |= spelt if _is_plain(name) else Q(audience__isnull=False)
    places = admitted = Q(pk__in=[])
    for flow in _flows_with_waits(scopes):
        graph = graphs.version(flow).graph
        for nodes, condition in [
            (_states_naming(graph, actor.roles), Q()),
            ([task.id for task in graph.all(UserTask)], in_audience),
            (_states_for_owner(graph), Q(request__owner=actor.subject)),
        ]:
            places |= Q(flow=flow, node__in=nodes)
            admitted |= Q(flow=flow, node__in=nodes) & condition
    return Candidates(places, admitted & Q(kind=WaitKind.PERSON))


def _flows_with_waits(scopes: Collection[str]) -> list[UUID]:
    # EXISTS would be planned as a join that reads every wait.
    waits = Wait.objects.filter(scope__in=scopes, flow=OuterRef("pk")).order_by("scope", "node")
    flows = Flow.objects.alias(node=Subquery(waits.values("node")[:1])).filter(node__isnull=False)
    return list(flows.values_list("pk", flat=True))


def _is_plain(name: str) -> bool:
    return name.isprintable() and not {'"', "\\"} & set(name)


def _states_naming(graph: Graph, roles: Collection[str]) -> list[str]:
    return [state for state in graph.offers if not _named_roles(graph, state).isdisjoint(roles)]


def _states_for_owner(graph: Graph) -> list[str]:
    return [state for state, events in graph.offers.items() if events and not _named_roles(graph, state)]


def _named_roles(graph: Graph, state: str) -> set[str]:
    transitions = (each for transitions in graph.offers[state].values() for each in transitions)
    return {role for transition in transitions for role in transition.roles or ()}
