"""Matching after the commit: kept throws reach latecomers, and missed ones are noticed.

A throw and a wait that commit at the same moment cannot see each other. So each is written with the mark
`unmatched`, and is looked at again here. Whichever committed last then sees the other.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from uuid import UUID

from django.db.models import F, QuerySet

from messaging.codec import Data
from messaging.models import Message
from processes import addresses, deliveries, throwing
from processes.changes import Changes
from processes.models import Execution, Wait
from processes.transactions import transact

BATCH = 500
_MESSAGE_BATCH = 50


def match() -> int:
    """One batch of each kind of mark. Says how many there were."""
    return pass_on_marks() + match_waits()


def pass_on_marks() -> int:
    return transact(_pass_on_marks)


def match_waits() -> int:
    return transact(_match_waits)


def _pass_on_marks(changes: Changes) -> int:
    """A marked throw marks the waits at its address, so that only waits need matching."""
    marked = Message.objects.filter(unmatched=True).select_for_update(no_key=True, skip_locked=True)
    messages = list(marked.defer("data").order_by("id")[:_MESSAGE_BATCH])
    passed_on = [message.pk for message in messages if _mark_waits(message)]
    return Message.objects.filter(pk__in=passed_on).update(unmatched=False)


def _mark_waits(message: Message) -> bool:
    """False if one of them is locked. Waiting would deadlock, since others lock a wait before a throw."""
    ids = list(deliveries.not_reached(throwing.narrowed(message), message).values_list("pk", flat=True))
    free = list(Wait.objects.filter(pk__in=ids).unlocked().values_list("pk", flat=True)) if ids else []
    return not ids or Wait.objects.filter(pk__in=free).update(unmatched=True) == len(ids)


def _match_waits(changes: Changes) -> int:
    marked = Wait.objects.filter(unmatched=True).unlocked().annotate(born=F("request__created_at"))
    waits = list(marked.order_by("id")[:BATCH])
    if waits:
        # One kept throw at a time: a wait is marked again when its delivery has finished.
        busy = Execution.objects.unfinished().filter(request__in={wait.request_id for wait in waits})
        taken = set(busy.filter(wait__in={wait.number for wait in waits}).values_list("request", "wait"))
        search = _Search([wait for wait in waits if (wait.request_id, wait.number) not in taken])
        search.hand_out_kept(changes)
        search.note_missed(changes)
        Wait.objects.filter(pk__in=[wait.pk for wait in waits]).update(unmatched=False)
    return len(waits)


class _Search:
    """A search of the ledger for some waits. Each drops out when it has its answer."""

    def __init__(self, waits: Sequence[Wait]) -> None:
        self.open = {wait.id for wait in waits}
        self.age = {wait.id: addresses.Age(wait.born, wait.request_id) for wait in waits}  # type: ignore[attr-defined]
        paths = {scope: list(_paths(scope)) for scope in {wait.scope for wait in waits}}
        self.data: dict[UUID, Data] = defaultdict(dict)
        self.data.update(throwing.data_of(wait.request_id for wait in waits if paths[wait.scope]))
        self.at: dict[str, list[Wait]] = defaultdict(list)
        for wait in waits:
            channel = (wait.scope, wait.kind, wait.name)
            for address in addresses.of_wait(channel, wait, self.data[wait.request_id], paths[wait.scope]):
                self.at[address].append(wait)
        self.offers: dict[tuple[UUID | None, UUID], list[tuple[int | None, str]]] = defaultdict(list)

    def hand_out_kept(self, changes: Changes) -> None:
        """The oldest kept throw goes to the oldest wait."""
        heard = set()
        for message in self._pages(Message.objects.kept(changes.now).select_for_update(no_key=True), "id"):
            for wait in self._waits_at(message):
                if not self._fits(message, wait) or self._has_had(message, wait):
                    continue
                if addresses.is_kept_for(message, wait, self.age[wait.id]):
                    deliveries.post(changes, message, wait.request_id, wait.number)
                    self.offers[message.id, wait.request_id].append((wait.number, Execution.Status.PENDING))
                    self.open.remove(wait.id)
                    heard.add(message.id)
                    if not message.to_all:
                        break
        Message.objects.filter(pk__in=heard, heard=False).update(heard=True)

    def note_missed(self, changes: Changes) -> None:
        """A wait missed the latest throw that fits it, unless its request heard that or came later."""
        for message in self._pages(Message.objects.exclude(refusal=throwing.AMBIGUOUS_RECEIVER), "-id"):
            for wait in self._waits_at(message):
                if wait.optional or not addresses.came_after(message, self.age[wait.id]):
                    self.open.remove(wait.id)
                elif self._fits(message, wait) and not message.one_wait:
                    self.open.remove(wait.id)
                    if not self._has_had(message, wait) and wait.missed_id != message.id:
                        wait.missed_id, wait.stuck_at = message.id, changes.now
                        changes.update(wait, "missed_id", "stuck_at")

    def _waits_at(self, message: Message) -> list[Wait]:
        return [wait for wait in self.at[message.address] if wait.id in self.open]

    def _fits(self, message: Message, wait: Wait) -> bool:
        own_signal = message.source_id == wait.request_id and message.kind == Message.Kind.SIGNAL
        return not own_signal and addresses.fits(message, wait, self.data[wait.request_id])

    def _has_had(self, message: Message, wait: Wait) -> bool:
        """Its request heard it, or this very wait turned it down."""
        offers = self.offers[message.id, wait.request_id]
        return any(number == wait.number or status != Execution.Status.CANCELLED for number, status in offers)

    def _pages(self, ledger: QuerySet[Message], order: str) -> Iterator[Message]:
        """The throws at the addresses of the waits that are still open, for as long as there are any."""
        size, rest = len(self.open) + 20, ledger
        while wanted := {at: waits for at, waits in self.at.items() if any(w.id in self.open for w in waits)}:
            page = list(rest.filter(address__in=wanted).defer("data").order_by(order)[:size])
            requests = {wait.request_id for message in page for wait in wanted[message.address]}
            offers = Execution.objects.filter(message__in=page, request__in=requests)
            for message, request, number, status in offers.values_list(
                "message", "request", "wait", "status"
            ):
                self.offers[message, request].append((number, status))
            yield from page
            if len(page) < size:
                return
            rest = ledger.filter(id__gt=page[-1].id) if order == "id" else ledger.filter(id__lt=page[-1].id)


def _paths(scope: str) -> Iterator[str]:
    """The distinct paths by which throws were addressed, with one index look-up for each."""
    paths = Message.objects.filter(scope=scope).order_by("path").values_list("path", flat=True)
    path: str | None = ""
    while path := paths.filter(path__gt=path).first():
        yield path
