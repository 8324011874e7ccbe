"""Moving lanes along.

The caller holds the lock on the calls' integration. So putting a call on hold and waking it cannot cross.
"""

from collections.abc import Sequence

from django.utils import timezone

from messaging.models import OutboxMessage
from messaging.models.outbox import fronts
from messaging.storage import backend


def hold(calls: Sequence[OutboxMessage]) -> None:
    """Take calls out of the claiming query's sight until `wake` finds them at the front of a lane."""
    if calls:
        OutboxMessage.objects.filter(pk__in=[call.pk for call in calls]).update(due_at=None)


def wake(settled: Sequence[OutboxMessage]) -> None:
    """Make the calls due that were next in line behind these."""
    backend.wake_fronts(settled, timezone.now())


def supersede(calls: Sequence[OutboxMessage]) -> list[OutboxMessage]:
    """Settle the dead letters in these calls' dedupe lanes that have newer content behind them."""
    keyed = [call for call in calls if call.dedupe_key]
    if not keyed:
        return []
    in_front = OutboxMessage.objects.filter(pk__in=fronts(keyed))
    outdated = list(in_front.outdated().select_for_update(no_key=True).order_by("pk"))
    for call in outdated:
        call.supersede()
    backend.save(outdated)
    return outdated
