"""The inbox: what waits for a person who has these roles."""

from collections.abc import Collection
from typing import NamedTuple

from django.db.models import Q, TextField
from django.db.models.functions import Cast
from django.db.models.lookups import Contains

from processes import graphs
from processes.engine.actors import Actor
from processes.engine.decisions import WaitKind
from processes.engine.graph import Graph
from processes.engine.nodes import UserTask
from processes.insight.narrowing import versions_with_waits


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
    for flow in versions_with_waits(scopes):
        graph = graphs.version(flow).graph
        for nodes, condition in [
            (_states_naming(graph, actor.roles), Q()),
            (_tasks(graph), in_audience),
            (_states_for_owner(graph), Q(request__owner=actor.subject)),
        ]:
            places |= Q(flow=flow, node__in=nodes)
            admitted |= Q(flow=flow, node__in=nodes) & condition
    return Candidates(places, admitted & Q(kind=WaitKind.PERSON))


def user_tasks(scope: str) -> Q:
    """The waits at the user tasks of every version in use."""
    places = Q(pk__in=[])
    for flow in versions_with_waits([scope]):
        places |= Q(flow=flow, node__in=_tasks(graphs.version(flow).graph))
    return places


def _tasks(graph: Graph) -> list[str]:
    return [task.id for task in graph.all(UserTask)]


def _is_plain(name: str) -> bool:
    return name.isprintable() and not {'"', "\\"} & set(name)


def _states_naming(graph: Graph, roles: Collection[str]) -> list[str]:
    return [state for state in graph.offers if not _named_roles(graph, state).isdisjoint(roles)]


def _states_for_owner(graph: Graph) -> list[str]:
    return [state for state, events in graph.offers.items() if events and not _named_roles(graph, state)]


def _named_roles(graph: Graph, state: str) -> set[str]:
    transitions = (each for transitions in graph.offers[state].values() for each in transitions)
    return {role for transition in transitions for role in transition.roles or ()}
