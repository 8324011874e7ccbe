"""Claiming: choosing the calls to send next. The caller holds the lock on the integration."""

from collections.abc import Sequence
from datetime import timedelta

from django.utils import timezone

from messaging import lanes
from messaging.codec import fingerprint
from messaging.ids import new_id
from messaging.models import Integration, LastDelivery, OutboxMessage
from messaging.storage import backend

# How long after a call's deadline its worker may still report.
LEASE_MARGIN = timedelta(seconds=15)


def claim(integration: Integration, limit: int) -> list[OutboxMessage]:
    """Deal with up to `limit` due calls, and return them. Those now SENDING are the caller's to send."""
    calls = backend.lock_due(integration.name, timezone.now(), limit)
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
    if not keyed:
        return []
    skipped = []
    for lane, last in LastDelivery.objects.in_bulk(keyed).items():
        call = keyed[lane]
        if fingerprint(call.body) == last.content:
            call.skip(last.reply)
            skipped.append(call)
    backend.save(skipped)
    return skipped


def _lease(calls: Sequence[OutboxMessage], integration: Integration) -> None:
    holder, until = str(new_id()), timezone.now() + integration.time_limit + LEASE_MARGIN
    for call in calls:
        call.send(holder, until)
    backend.save(calls)
