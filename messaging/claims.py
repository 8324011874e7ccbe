"""Claiming: choosing the calls to send next. The caller holds the lock on the integration."""

from collections.abc import Sequence
from datetime import timedelta

from django.db.models import F
from django.utils import timezone

from messaging import lanes
from messaging.codec import fingerprint
from messaging.ids import new_id
from messaging.models import Integration, LastDelivery, OutboxMessage
from messaging.models.outbox import with_fronts

# How long after a call's deadline its worker may still report.
LEASE_MARGIN = timedelta(seconds=15)


def claim(integration: Integration, limit: int) -> list[OutboxMessage]:
    """Deal with up to `limit` due calls, and return them. Those now SENDING are the caller's to send."""
    due = with_fronts().filter(integration=integration.name).free().due(timezone.now())
    calls = list(due.unlocked()[:limit])
    repaired = [call for call in calls if call.settled]
    behind = [call for call in calls if not call.settled and not _at_front(call)]
    ready = [call for call in calls if not call.settled and _at_front(call)]

    lanes.hold(repaired + behind)
    skipped = _skip_repeats(ready)
    _lease([call for call in ready if not call.settled], integration)
    lanes.wake(repaired + skipped + lanes.supersede(behind))
    return calls


def _at_front(call: OutboxMessage) -> bool:
    return call.request_front == call.id and call.dedupe_front in (None, call.id)


def _skip_repeats(calls: Sequence[OutboxMessage]) -> list[OutboxMessage]:
    keyed = {call.dedupe_lane: call for call in calls if call.dedupe_key}
    skipped = []
    for lane, last in LastDelivery.objects.in_bulk(keyed).items():
        call = keyed[lane]
        if fingerprint(call.body) == last.content:
            call.skip(last.reply)
            skipped.append(call)
    OutboxMessage.objects.save_all(skipped)
    return skipped


def _lease(calls: Sequence[OutboxMessage], integration: Integration) -> None:
    holder, until = str(new_id()), timezone.now() + integration.time_limit + LEASE_MARGIN
    for call in calls:
        call.send(holder, until)
    # They now differ only in the flag, so two plain updates do what would else take a value for each row.
    for unreported in {call.unreported for call in calls}:
        alike = [call for call in calls if call.unreported == unreported]
        sent = {
            field: getattr(alike[0], field) for field in ("status", "turn", "holder", "due_at", "unreported")
        }
        OutboxMessage.objects.filter(pk__in=[call.pk for call in alike]).update(tries=F("tries") + 1, **sent)
