"""The relay: it takes due calls from the outbox, has them sent, and records what happened.

Any number may run at once. Each deals with an integration in one short transaction, under the lock on that
integration's row, and passes over an integration that another relay has.
"""

from collections import defaultdict
from collections.abc import Callable
from datetime import datetime, timedelta
from time import monotonic
from typing import NamedTuple

from django.db import transaction
from django.db.models import OuterRef, Subquery
from django.utils import timezone

from messaging import claims, reports
from messaging.integrations import python
from messaging.integrations.answers import Compiler
from messaging.models import Integration, OutboxMessage
from messaging.models.outbox import OutboxQuerySet
from messaging.probes import Probe
from messaging.senders import Senders

# Work that is due but was not done is locked by someone else. This keeps a caller from spinning on it.
_PAUSE = timedelta(milliseconds=10)
_ANY_CALLS = Probe(
    OutboxMessage.objects.free().order_by("integration", "due_at").values_list("integration"),
    OutboxMessage.objects.leased().order_by("integration", "due_at").values_list("integration"),
)


class _Agenda(NamedTuple):
    """When an integration next needs this relay."""

    name: str
    call_due: datetime | None
    lease_ends: datetime | None


class Relay:
    """Use it from one thread. `on_finished` is called from another, whenever a send ends."""

    def __init__(self, refused_when: Compiler, on_finished: Callable[[], None] = lambda: None) -> None:
        self._senders = Senders(refused_when, on_finished)
        self._unrecorded: defaultdict[str, list[reports.Report]] = defaultdict(list)
        self._registered = False
        self._closing = False
        self._quiet = False  # The outbox was empty at the last look, so a cheaper one will do.
        self._integrations = Integration.objects.annotate(
            call_due=_earliest(OutboxMessage.objects.free()),
            lease_ends=_earliest(OutboxMessage.objects.leased()),
        )

    @property
    def in_flight(self) -> int:
        """Calls that have been claimed and not yet recorded."""
        return self._senders.in_flight + sum(map(len, self._unrecorded.values()))

    def pump(self) -> int:
        """Do what can be done without waiting, and count it. A database error loses no report."""
        if not self._registered:
            python.register_all()
            self._registered = True
        for name, report in self._senders.collect():
            self._unrecorded[name].append(report)
        return sum(self._serve(agenda) for agenda in self._agendas())

    def next_due(self) -> datetime | None:
        """When to pump again if no send ends and nothing is added before."""
        due = self._due_at()
        return due and max(due, timezone.now() + _PAUSE)

    def drain(self) -> None:
        """Pump until nothing is in flight or due."""
        while True:
            if self.pump():
                continue
            if (due := self._due_at()) and due <= timezone.now():
                self._senders.wait(_PAUSE.total_seconds())
            elif self._senders.worth_waiting_for:
                self._senders.wait(0.1)
            else:
                return

    def close(self) -> None:
        """Claim nothing more, and record what is in flight. After a database error, call it again."""
        self._closing = True
        if self.in_flight:
            self.drain()
        self._senders.close()

    def _due_at(self) -> datetime | None:
        if self._unrecorded:
            return timezone.now()
        moments = [moment for agenda in self._agendas() for moment in (agenda.call_due, agenda.lease_ends)]
        return min(filter(None, moments), default=None)

    def _agendas(self) -> list[_Agenda]:
        if self._quiet and not self._unrecorded and not any(_ANY_CALLS()):
            return []
        integrations = list(self._integrations.all())
        self._quiet = not any(row.call_due or row.lease_ends for row in integrations)
        # The calls of a deleted integration stay SENDING until it is added again.
        for deleted in self._unrecorded.keys() - {row.name for row in integrations}:
            del self._unrecorded[deleted]
        return [
            _Agenda(row.name, row.call_due if self._room(row) else None, row.lease_ends)
            for row in integrations
        ]

    def _room(self, integration: Integration) -> int:
        return 0 if self._closing or integration.paused else self._senders.room(integration)

    def _serve(self, agenda: _Agenda) -> int:
        finished = self._unrecorded.get(agenda.name, [])
        if not (finished or _has_come(agenda.call_due) or _has_come(agenda.lease_ends)):
            return 0
        with transaction.atomic():
            rows = Integration.objects.select_for_update(no_key=True, skip_locked=True)
            if not (integration := rows.filter(pk=agenda.name).first()):
                return 0
            reports.record(integration, finished)
            abandoned = reports.abandoned(integration) if _has_come(agenda.lease_ends) else []
            reports.record(integration, abandoned)
            leased_at = monotonic()
            room = self._room(integration) if _has_come(agenda.call_due) else 0
            claimed = claims.claim(integration, room) if room else []
        self._unrecorded.pop(agenda.name, None)
        self._senders.start(integration, [call for call in claimed if call.holder], leased_at)
        return len(finished) + len(abandoned) + len(claimed)


def _earliest(calls: OutboxQuerySet) -> Subquery:
    return Subquery(calls.filter(integration=OuterRef("name")).order_by("due_at").values("due_at")[:1])


def _has_come(moment: datetime | None) -> bool:
    return moment is not None and moment <= timezone.now()
