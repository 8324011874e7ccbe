"""Why a wait is stuck: a verdict, its evidence, and a sentence that a clerk understands."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from difflib import SequenceMatcher
from enum import StrEnum

from django.db.models import QuerySet
from django.utils import timezone
from msgspec import Struct

from messaging.models import Message
from processes import addresses, matching
from processes.engine.actors import Actor
from processes.engine.decisions import WaitKind
from processes.models import Wait
from processes.permissions import sees_everything

_LIKENESS = 0.8
_RECENT_UNHEARD = 200


class Verdict(StrEnum):
    MISSED = "MISSED"
    EXPIRED = "EXPIRED"
    TAKEN = "TAKEN"
    NEAR_MISS = "NEAR_MISS"
    EMPTY_KEY = "EMPTY_KEY"
    NO_WORKER = "NO_WORKER"
    NOT_READY = "NOT_READY"
    NEVER_SENT = "NEVER_SENT"


class Diagnosis(Struct, frozen=True):
    verdict: Verdict
    text: str
    message: Message | None = None


def waits(actor: Actor, *, stuck: bool = False) -> QuerySet[Wait]:
    rows = Wait.objects.filter(scope=actor.scope)
    if stuck:
        matching.match()  # So that a throw that was missed a moment ago already shows.
        rows = rows.stuck(timezone.now())
    return rows if sees_everything(actor) else rows.filter(request__owner=actor.subject)


def diagnose(waits: Sequence[Wait]) -> list[Diagnosis | None]:
    """None for a wait that is not stuck. Select the waits with their requests."""
    now = timezone.now()
    missed = Message.objects.defer("data").in_bulk({wait.missed_id for wait in waits} - {None})
    unheard = {
        scope: list(
            Message.objects.filter(scope=scope, heard=False).defer("data").order_by("-id")[:_RECENT_UNHEARD]
        )
        for scope in {wait.scope for wait in waits if wait.listening}
    }
    return [
        _diagnose(wait, missed.get(wait.missed_id), unheard.get(wait.scope, []), now)
        if wait.stuck_at and wait.stuck_at <= now
        else None
        for wait in waits
    ]


def _diagnose(wait: Wait, missed: Message | None, unheard: Sequence[Message], now: datetime) -> Diagnosis:
    waited = span(now - wait.since)
    if wait.blank:
        return Diagnosis(
            Verdict.EMPTY_KEY, f"The name or key of {wait.name} came from an empty value. Correct the data."
        )
    if missed:
        return _passed_by(wait, missed)
    if wait.kind == WaitKind.JOB:
        return Diagnosis(Verdict.NO_WORKER, _unfinished(wait, waited))
    if wait.error:
        return Diagnosis(Verdict.NEVER_SENT, wait.error)
    match wait.kind:
        case WaitKind.DATA:
            return Diagnosis(
                Verdict.NOT_READY,
                f"The call to {wait.name} has been held for {waited}: its data is not ready.",
            )
        case WaitKind.PERSON:
            return Diagnosis(
                Verdict.NEVER_SENT, f"Nobody has acted on {wait.label or wait.name} in {waited}."
            )
    if like := next((message for message in unheard if _is_near(message, wait)), None):
        sent = _with_key(like.name, like.key)
        text = f"The {like.kind} {sent} reached nobody. This request waits for the {wait.kind} {_with_key(wait.name, wait.key)}."
        return Diagnosis(Verdict.NEAR_MISS, text, like)
    return Diagnosis(
        Verdict.NEVER_SENT, f"{_with_key(wait.name, wait.key)} has not come for this request in {waited}."
    )


def _unfinished(job: Wait, waited: str) -> str:
    if job.retries == 0:
        text = f"This job of the topic {job.name} has failed and has no retries left."
    elif job.tries > 1:
        text = f"Workers have taken this job of the topic {job.name} {job.tries} times without finishing it."
    else:
        text = f"No worker has finished this job of the topic {job.name} in {waited}."
    return f"{text} The last error: {job.error}" if job.error else text


def _passed_by(wait: Wait, message: Message) -> Diagnosis:
    if message.heard and not message.to_all:
        return Diagnosis(
            Verdict.TAKEN, f"{message.name} fitted this request, but another request took it.", message
        )
    age = addresses.Age(wait.request.created_at, wait.request_id)
    if message.kept_until and addresses.is_kept_for(message, wait, age):
        late = span(wait.since - message.kept_until)
        return Diagnosis(
            Verdict.EXPIRED, f"{message.name} expired {late} before this request began to wait.", message
        )
    text = f"{message.name} was sent {span(wait.since - message.sent_at)} before this request began to wait."
    if not message.addressed:
        text += " It was not addressed, so it may have been meant for others."
    return Diagnosis(Verdict.MISSED, text, message)


def _is_near(message: Message, wait: Wait) -> bool:
    """It would have fitted but for one slip: in its kind, its name or its key."""
    if message.sent_at < wait.request.created_at or message.request_id not in (None, wait.request_id):
        return False
    names = (message.name, wait.name)
    keys = (
        (message.key or "", wait.key or "")
        if message.key or (wait.keyed and not message.addressed)
        else ("", "")
    )
    slips = [message.kind != wait.kind, names[0] != names[1], keys[0] != keys[1]]
    return sum(slips) == 1 and _alike(*names) and (not message.key or _alike(*keys))


def _alike(one: str, other: str) -> bool:
    return SequenceMatcher(None, one.casefold().strip(), other.casefold().strip()).ratio() >= _LIKENESS


def _with_key(name: str, key: str | None) -> str:
    return f"{name} with the key {key}" if key else name


def span(duration: timedelta) -> str:
    """A duration in its largest fitting unit."""
    seconds = max(duration.total_seconds(), 0)
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.1f} s" if seconds >= 0.1 else f"{seconds * 1000:.0f} ms"
