"""Judging what the relay recorded: what the fate of a call means for its request."""

from messaging.models import Message, OutboxMessage
from processes import applying, cases, deliveries
from processes.cases import Case
from processes.changes import Changes
from processes.engine.errors import StepError
from processes.engine.stimuli import Cause, Outcome
from processes.models import Execution
from processes.models.executions import CALLING, DELIVERIES
from processes.transactions import transact

BATCH = 200

Status = OutboxMessage.Status
_ANSWERS = {Status.DELIVERED: Outcome.OK, Status.SKIPPED: Outcome.OK, Status.REFUSED: Outcome.ERROR}
_GIVEN_UP = (Status.DISCARDED, Status.SUPERSEDED)
_FATES: dict[str, str] = {
    Status.RETRY_WAIT: "failed, and will be tried again",
    Status.UNKNOWN: "may or may not have taken effect",
    Status.DEAD_LETTER: "could not be delivered",
    Status.DISCARDED: "was discarded",
    Status.SUPERSEDED: "was superseded",
}


def judge() -> int:
    """Judge one batch of calls whose status has changed."""
    return transact(_judge)


def _judge(changes: Changes) -> int:
    unreported = OutboxMessage.objects.filter(unreported=True).order_by("id")
    found = list(unreported.values_list("id", "request_id", "action", "wait")[:BATCH])
    if not found:
        return 0
    # Requests are locked before their calls, here as in repairs.
    concerned = {request for _, request, action, wait in found if action or wait is not None}
    locked = cases.read(concerned, lock=True) if concerned else {}
    calls = list(unreported.filter(pk__in=[call[0] for call in found]).defer("body").unlocked())
    OutboxMessage.objects.filter(pk__in=[call.pk for call in calls]).update(unreported=False)
    for call in calls:
        if call.action:
            _judge_action(changes, locked[call.request_id], call)
        else:
            _judge_command(changes, locked.get(call.request_id), call)
    return len(calls)


def _judge_command(changes: Changes, case: Case | None, call: OutboxMessage) -> None:
    outcome = _ANSWERS.get(call.status)
    if outcome is Outcome.ERROR or (outcome and call.wait is not None):
        answer = {"wait": call.wait, "outcome": outcome, "data": call.reply}
        changes.post(call.request_id, call.scope, Cause.REPLY, correlation_id=call.correlation_id, **answer)
    elif call.status in _GIVEN_UP and case and (wait := case.wait(call.wait)):
        wait.strand(f"The call was {call.status.lower()}, so no answer will come.", changes.now)
        changes.update(wait, "error", "stuck_at")


def _judge_action(changes: Changes, case: Case, call: OutboxMessage) -> None:
    execution = case.active_execution
    if execution is None or (execution.call_id, execution.status in CALLING) != (call.id, True):
        return  # It was cancelled or retried meanwhile. The outbox keeps the evidence.
    changes.progress(execution)
    if outcome := _ANSWERS.get(call.status):
        execution.run()
        execution.replies = (execution.replies or {}) | {
            call.action: {"outcome": outcome, "data": call.reply}
        }
        message = Message.objects.get(pk=execution.message_id) if execution.message_id else None
        applying.apply(changes, case, execution, message)
    elif call.status == Status.RETRY_WAIT:
        execution.postpone(applying.describe(_trouble(call, "CALL_FAILED")))
    elif call.status == Status.UNKNOWN:
        execution.doubt(applying.describe(_trouble(call, "OUTCOME_UNKNOWN")))
    elif call.status in (Status.DEAD_LETTER, *_GIVEN_UP):
        _give_up(changes, case, execution, call)
    else:
        execution.run()
    changes.leaves_work |= execution.finished  # For what queued behind it.


def _give_up(changes: Changes, case: Case, execution: Execution, call: OutboxMessage) -> None:
    applying.stop(changes, case, execution, _trouble(call, call.status))
    if execution.cause in DELIVERIES and execution.finished:
        deliveries.conclude(changes, case, execution)


def _trouble(call: OutboxMessage, code: str) -> StepError:
    return StepError(code, f"The call to {call.integration} {_FATES[call.status]}. {call.error}".strip())
