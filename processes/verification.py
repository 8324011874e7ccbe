"""Checks of the stored data against the rules that keep it correct."""

from collections.abc import Callable, Iterator
from typing import Any

from django.db.models import Count, Exists, F, Max, OuterRef, Q, QuerySet
from msgspec import Struct

from messaging.models import Message
from processes.models import AuditEntry, Execution, Pruning, Request, Wait
from processes.models.audit import REVISING
from processes.models.executions import CANCEL, FAILED, SUCCEEDED, UNFINISHED

EXAMPLES = 10


class Fault(Struct, frozen=True):
    rule: str
    ids: list[str]  # Of the first few rows that break it.


Rule = Callable[[], QuerySet]  # type: ignore[type-arg]
RULES: list[Rule] = []


def rule(broken: Rule) -> Rule:
    """Register a query for the rows that break a rule. Its docstring states the rule."""
    RULES.append(broken)
    return broken


def faults() -> Iterator[Fault]:
    for broken in RULES:
        if ids := [str(pk) for pk in _whole(broken()).values_list("pk", flat=True)[:EXAMPLES]]:
            yield Fault(str(broken.__doc__), ids)


def _whole(rows: QuerySet[Any]) -> QuerySet[Any]:
    """The rules do not hold for an ended request that is half pruned."""
    half_pruned = Pruning.objects.exclude(request__status=Request.Status.ACTIVE).values("request")
    if rows.model is Request:
        return rows.exclude(pk__in=half_pruned)
    return rows.exclude(request_id__in=half_pruned) if rows.model in (AuditEntry, Execution) else rows


@rule
def _gaps() -> QuerySet[Request]:
    """Each revision of a request has exactly one audit entry."""
    revising = Q(audit__type__in=REVISING)
    counted = Request.objects.annotate(
        entries=Count("audit", filter=revising),
        distinct=Count("audit__revision", filter=revising, distinct=True),
        last=Max("audit__revision", default=-1),
    )
    return counted.exclude(entries=F("distinct"), distinct=F("last") + 1, last=F("revision"))


def _entries(**filters: object) -> QuerySet[AuditEntry]:
    return AuditEntry.objects.filter(request=OuterRef("request"), execution_id=OuterRef("pk"), **filters)


@rule
def _applied_once() -> QuerySet[Execution]:
    """An execution that succeeded was applied once, and any other never."""
    applied = _entries(type__endswith="_APPLIED").values("execution_id").annotate(n=Count("*")).values("n")
    executions = Execution.objects.exclude(cause=CANCEL).annotate(times=applied)
    return executions.filter(
        Q(status=SUCCEEDED, times__isnull=True) | Q(times__gt=1) | ~Q(status=SUCCEEDED) & Q(times=1)
    )


@rule
def _forgotten() -> QuerySet[AuditEntry]:
    """Each accepted event has its execution."""
    execution = Execution.objects.filter(pk=OuterRef("execution_id"))
    return AuditEntry.objects.filter(~Exists(execution), type=AuditEntry.Type.EVENT_ACCEPTED)


@rule
def _idle() -> QuerySet[Request]:
    """A live request waits for something, or has an execution to run."""
    waits = Wait.objects.filter(request=OuterRef("pk"))
    executions = Execution.objects.filter(request=OuterRef("pk"), status__in=[*UNFINISHED, FAILED])
    return Request.objects.active().filter(~Exists(waits), ~Exists(executions))


@rule
def _left_behind() -> QuerySet[Wait]:
    """A request that has ended has no waits."""
    return Wait.objects.exclude(request__status=Request.Status.ACTIVE)


@rule
def _across_scopes() -> QuerySet[Execution]:
    """No execution or message crosses a business scope."""
    foreign_message = Q(message__isnull=False) & ~Q(message__scope=F("scope"))
    return Execution.objects.filter(~Q(request__scope=F("scope")) | foreign_message)


@rule
def _receipts() -> QuerySet[Message]:
    """A message is marked as heard exactly if a request has it."""
    stored = Exists(Execution.objects.standing().filter(message=OuterRef("pk")))
    delivered = stored | ~Q(pruned_delivered=0, pruned_failed=0)
    from_outside = Q(source_id__isnull=True)
    return Message.objects.filter(Q(delivered, heard=False) | Q(~delivered, from_outside, heard=True))
