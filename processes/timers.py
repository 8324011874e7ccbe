"""Firing timers. The database is the timer wheel."""

from processes.changes import Changes
from processes.engine.stimuli import Cause
from processes.models import Wait
from processes.transactions import transact

BATCH = 500


def fire() -> int:
    """Queue one batch of due timers. Parking a wait in the same transaction makes it fire once."""
    return transact(_fire)


def _fire(changes: Changes) -> int:
    due = Wait.objects.timers().due(changes.now).unlocked()[:BATCH]
    timers = list(due.values_list("id", "request", "scope", "number", "name"))
    for _, request, scope, number, name in timers:
        changes.post(request, scope, Cause.TIMER, wait=number, name=name)
    Wait.objects.filter(pk__in=[timer[0] for timer in timers]).update(due_at=None)
    return len(timers)
