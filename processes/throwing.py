"""Putting a throw into the ledger, and into the mailboxes of those who wait for it now."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple
from uuid import UUID

from django.db.models import Q, QuerySet, Subquery

from messaging.codec import Data
from messaging.models import Message
from processes import addresses, advancing, deliveries, graphs, identities
from processes.changes import Changes
from processes.engine.actors import Actor
from processes.engine.decisions import Throw
from processes.models import Opening, Request, Wait
from processes.storage import backend

KEPT_BY_DEFAULT = timedelta(hours=24)
NO_RECEIVER, AMBIGUOUS_RECEIVER = "NO_RECEIVER", "AMBIGUOUS_RECEIVER"


class Listener(NamedTuple):
    """As much of a wait as a throw needs."""

    request_id: UUID
    number: int
    key: str | None
    keyed: bool
    flow_id: UUID


class Receivers(NamedTuple):
    waiting: Sequence[Listener]  # The oldest matching wait of each request.
    openings: Sequence[Opening]

    @property
    def size(self) -> int:
        return len(self.waiting) + len(self.openings)


def compose(actor: Actor, now: datetime, ttl: timedelta | None, **columns: object) -> Message:
    message = Message(
        scope=actor.scope,
        sender=actor.subject,
        sender_roles=sorted(actor.roles),
        correlation_id=actor.correlation_id,
        sent_at=now,
        **columns,
    )
    message.to_all |= message.kind == Message.Kind.SIGNAL
    message.path = min(message.where, default=None)
    message.address = addresses.of_message(message)
    if ttl is None:
        kept = message.addressed if message.kind == Message.Kind.MESSAGE else message.key is not None
        message.kept_until = now + KEPT_BY_DEFAULT if kept else None
    elif ttl and message.addressed:
        message.kept_until, message.kept_for_anyone = now + ttl, True
    return message


def throw_from_flow(changes: Changes, request: Request, actor: Actor, throw: Throw) -> None:
    sender = Actor(request.owner, request.scope, (), actor.correlation_id)
    columns = {"kind": throw.kind.value, "name": throw.name, "data": throw.data, "key": throw.key}
    origin = {"source_id": request.id, "heard": throw.heard}
    if throw.local:  # The step has delivered it, and it goes no further.
        compose(sender, changes.now, timedelta(), request_id=request.id, **columns, **origin).save(
            force_insert=True
        )
        return
    message = compose(sender, changes.now, throw.ttl, **columns, **origin)
    record(changes, message, receivers(message))
    changes.flush()


def receivers(message: Message) -> Receivers:
    oldest: dict[UUID, Listener] = {}
    for listener in _oldest_first(message):
        oldest.setdefault(listener.request_id, listener)
    # A throw that names a request or its data is for one that exists, and a message is heard only once.
    if message.request_id or message.where or (oldest and not message.to_all):
        return Receivers(list(oldest.values()), [])
    return Receivers(list(oldest.values()), openings(message))


def _oldest_first(message: Message) -> list[Listener]:
    """A message for one request leaves out that request's later waits, of which there can be thousands."""
    waits = narrowed(message).order_by("number")
    if message.to_all:
        return listeners(message, waits)
    first = _rows(waits[: 1 if message.request_id else 2])
    if len(first) > 1:
        first[1:] = _rows(waits.exclude(request=first[0].request_id))
    return _fitting(message, first)


def openings(message: Message) -> list[Opening]:
    return list(Opening.objects.filter(kind=message.kind, name=message.name))


def narrowed(message: Message) -> QuerySet[Wait]:
    """The waits at a throw's address."""
    waits = Wait.objects.listening().filter(scope=message.scope, kind=message.kind, name=message.name)
    if message.request_id:
        waits = waits.filter(request=message.request_id)
    if message.key is not None:
        waits = waits.filter(key=message.key)
    if message.path:
        waits = waits.filter(
            backend.data_equals("request__data", message.path.split("."), message.where[message.path])
        )
    if message.source_id and message.kind == Message.Kind.SIGNAL:
        waits = waits.exclude(request=message.source_id)  # Its own step has woken them.
    return waits if message.addressed else waits.filter(keyed=False)


def listeners(message: Message, waits: QuerySet[Wait]) -> list[Listener]:
    return _fitting(message, _rows(waits))


def _rows(waits: QuerySet[Wait]) -> list[Listener]:
    return [*map(Listener._make, waits.values_list(*Listener._fields))]


def _fitting(message: Message, found: Sequence[Listener]) -> list[Listener]:
    data = data_of(each.request_id for each in found) if message.where else {}
    return [each for each in found if addresses.fits(message, each, data.get(each.request_id, {}))]


def data_of(requests: Iterable[UUID]) -> dict[UUID, Data]:
    return {pk: request.data for pk, request in Request.objects.only("data").in_bulk(set(requests)).items()}


def record(changes: Changes, message: Message, to: Receivers) -> None:
    """Every throw is recorded. One that is refused gives up its idempotency key."""
    if not message.to_all and to.size > 1:
        message.refusal, message.kept_until = AMBIGUOUS_RECEIVER, None
    elif message.kind == Message.Kind.MESSAGE and not to.size and not message.kept_until:
        message.refusal = NO_RECEIVER
    elif not _would_overtake(message, to, changes.now):
        _deliver(changes, message, to)
    if message.refusal:
        message.idempotency_key = None
    # A wait that commits at this moment is seen neither here nor by its own search of the ledger.
    message.unmatched = message.refusal != AMBIGUOUS_RECEIVER and (message.to_all or not message.heard)
    changes.leaves_work |= message.unmatched
    message.save(force_insert=True)


def _would_overtake(message: Message, to: Receivers, now: datetime) -> bool:
    """Kept messages are taken oldest first, so a new one joins them."""
    if message.to_all or not message.kept_until or not to.waiting:
        return False
    born = Request.objects.filter(pk=to.waiting[0].request_id).values("created_at")
    older = Message.objects.kept(now).filter(address=message.address, to_all=False)
    return older.filter(Q(kept_for_anyone=True) | Q(sent_at__gte=Subquery(born))).exists()


def _deliver(changes: Changes, message: Message, to: Receivers) -> None:
    message.heard |= to.size > 0
    for listener in to.waiting:
        deliveries.post(changes, message, listener.request_id, listener.number)
    sender = identities.sender(message)
    for opening in to.openings:
        case = advancing.new_case(changes, graphs.version(opening.flow_id), sender, message.key)
        advancing.begin(changes, case, sender, name=opening.node, message_id=message.id)
