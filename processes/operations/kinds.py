"""What each kind of operation does to a batch of its targets."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple
from uuid import UUID

from django.db.models import Model
from msgspec import Struct

from messaging.codec import Data
from messaging.models import OutboxMessage
from messaging.models.outbox import CallStatus
from messaging.refusals import Refusal
from processes import outcomes, repairs
from processes.engine.actors import Actor
from processes.models import Execution, Request

SUCCEEDED, FAILED_AGAIN, SKIPPED = "SUCCEEDED", "FAILED_AGAIN", "SKIPPED"


class Result(NamedTuple):
    outcome: str
    detail: str = ""


class Kind(Struct, frozen=True):
    """`run` gives a result for each target, in order. A refusal that it raises counts for the whole batch.

    A repair whose result comes later has `watch`, which gives the results that are known by now. Its `run`
    answers with anything but a refusal for a target that is under way.
    """

    model: type[Model]
    run: Callable[[Actor, Sequence[UUID], str, Data], Sequence[object]]
    watch: Callable[[Sequence[UUID]], Mapping[UUID, Result]] | None = None


def _redeliver(actor: Actor, requests: Sequence[UUID], reason: str, parameters: Data) -> list[Result]:
    results = repairs.redeliver(actor, UUID(parameters["message"]), requests, reason)
    return [Result(results[request].value) for request in requests]


def _retry_executions(actor: Actor, ids: Sequence[UUID], reason: str, _: Data) -> list[Execution | Refusal]:
    return repairs.retry_all(actor, ids, reason)


def _watch_executions(ids: Sequence[UUID]) -> dict[UUID, Result]:
    results = dict.fromkeys(ids, Result("GONE"))
    for pk, status, error in Execution.objects.filter(pk__in=ids).values_list("pk", "status", "error"):
        if status in (Execution.Status.PENDING, Execution.Status.RUNNING):
            del results[pk]
        elif status in (Execution.Status.SUCCEEDED, Execution.Status.CANCELLED):
            results[pk] = Result(status)
        else:
            results[pk] = Result(FAILED_AGAIN, error["message"])
    return results


def _retry_calls(actor: Actor, ids: Sequence[UUID], reason: str, _: Data) -> Sequence[object]:
    return outcomes.each(lambda pk: repairs.retry_call(actor, pk, reason), ids)


def _watch_calls(ids: Sequence[UUID]) -> dict[UUID, Result]:
    calls = OutboxMessage.objects.filter(pk__in=ids).only("status", "error", "execution_id").in_bulk()
    # The dead letter of an action stays one until a worker takes up its execution.
    pending = Execution.objects.filter(pk__in={call.execution_id for call in calls.values()})
    untouched = set(pending.filter(status=Execution.Status.PENDING).values_list("call_id", flat=True))
    results = dict.fromkeys(set(ids) - calls.keys(), Result("GONE"))
    for pk, call in calls.items():
        if call.status in (CallStatus.DELIVERED, CallStatus.SKIPPED):
            results[pk] = Result(SUCCEEDED)
        elif call.settled:
            results[pk] = Result(call.status, call.error)
        elif call.status not in (CallStatus.PENDING, CallStatus.SENDING) and pk not in untouched:
            results[pk] = Result(FAILED_AGAIN, call.error)
    return results


KINDS = {
    "redeliver": Kind(Request, _redeliver),  # Parameters: {"message": id}.
    "retry_executions": Kind(Execution, _retry_executions, _watch_executions),
    "retry_calls": Kind(OutboxMessage, _retry_calls, _watch_calls),
}
