"""Receipts: what came of a throw."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from uuid import UUID

from django.db.models import Count, QuerySet
from msgspec import Struct

from messaging.models import Message
from messaging.refusals import NotFound
from processes import permissions
from processes.engine.actors import Actor, Role
from processes.models import Execution
from processes.models.executions import FAILED, SUCCEEDED


class Receipt(Struct, frozen=True):
    """`matched` is `delivered + pending + failed`, and `missing` is what `expected` lacks beyond it."""

    message: Message
    matched: int
    delivered: int
    failed: int

    @property
    def pending(self) -> int:
        return self.matched - self.delivered - self.failed

    @property
    def expected(self) -> int | None:
        return self.message.expect if self.message.to_all else 1

    @property
    def missing(self) -> int | None:
        return None if self.expected is None else max(self.expected - self.matched, 0)

    @property
    def safe_to_ack(self) -> bool | None:
        return None if self.expected is None else self.delivered >= self.expected


def ledger(actor: Actor) -> QuerySet[Message]:
    permissions.require(actor, Role.SEND, Role.OPERATE)
    return Message.objects.filter(scope=actor.scope)


def message(actor: Actor, message_id: UUID) -> Message:
    if found := ledger(actor).filter(pk=message_id).first():
        return found
    raise NotFound("There is no such message.")


def of(messages: Sequence[Message]) -> list[Receipt]:
    counts: dict[UUID, Counter[str]] = defaultdict(Counter)
    deliveries = Execution.objects.standing().filter(message__in=messages)
    for message_id, status, count in deliveries.values_list("message", "status").annotate(count=Count("*")):
        counts[message_id][status] = count
    return [Receipt(m, counts[m.id].total(), counts[m.id][SUCCEEDED], counts[m.id][FAILED]) for m in messages]
