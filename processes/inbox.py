"""The inbox: what waits for a person who has these roles."""

from collections.abc import Collection

from django.db.models import Exists, OuterRef, Q, QuerySet, TextField
from django.db.models.functions import Cast

from processes import graphs
from processes.engine.actors import Actor
from processes.engine.decisions import WaitKind
from processes.engine.graph import Graph
from processes.engine.nodes import UserTask
from processes.models import Flow, Wait


def candidates(actor: Actor, scopes: Collection[str]) -> QuerySet[Wait]:
    """A state is listed if one of its events names a role of the actor's, or if the request is their own.

    The database narrows the user tasks by text. `Wait.admits` has the last word.
    """
    waits = Wait.objects.filter(scope__in=scopes)
    admitted = Q(audience__isnull=True)
    for name in [actor.subject, *actor.roles]:
        # JSON spells some characters in several ways, so such a name narrows nothing.
        admitted |= Q(spelt__contains=f'"{name}"') if _is_plain(name) else Q(audience__isnull=False)
    wanted = Q(pk__in=[])
    for flow in Flow.objects.filter(Exists(waits.filter(flow=OuterRef("pk")))).values_list("pk", flat=True):
        graph = graphs.version(flow).graph
        wanted |= Q(flow=flow, node__in=_states_naming(graph, actor.roles))
        wanted |= Q(flow=flow, node__in=[task.id for task in graph.all(UserTask)]) & admitted
        wanted |= Q(flow=flow, node__in=_states_for_owner(graph), request__owner=actor.subject)
    return waits.alias(spelt=Cast("audience", TextField())).filter(wanted, kind=WaitKind.PERSON)


def _is_plain(name: str) -> bool:
    return name.isprintable() and not {'"', "\\"} & set(name)


def _states_naming(graph: Graph, roles: Collection[str]) -> list[str]:
    return [state for state in graph.offers if not _named_roles(graph, state).isdisjoint(roles)]


def _states_for_owner(graph: Graph) -> list[str]:
    return [state for state, events in graph.offers.items() if events and not _named_roles(graph, state)]


def _named_roles(graph: Graph, state: str) -> set[str]:
    transitions = (each for transitions in graph.offers[state].values() for each in transitions)
    return {role for transition in transitions for role in transition.roles or ()}
