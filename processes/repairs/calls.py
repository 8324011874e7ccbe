"""Repairing calls in the outbox. An action is repaired through the execution that waits for it."""

from collections.abc import Callable
from uuid import UUID

from messaging import codec, outbox
from messaging.models import OutboxMessage
from messaging.refusals import NotFound
from processes import cases, permissions
from processes.changes import Changes
from processes.engine.actors import Actor, Role
from processes.models import AuditEntry, Execution
from processes.repairs import executions
from processes.repairs.mandate import repair


def retry_call(actor: Actor, call_id: UUID, reason: str) -> None:
    """Send a dead letter again, with the same idempotency key."""
    call = _find(actor, call_id)
    if call.action and call.execution_id and call.status == OutboxMessage.Status.DEAD_LETTER:
        executions.retry(actor, call.execution_id, reason)
    else:
        _repair(actor, call, reason, AuditEntry.Type.CALL_RETRIED, outbox.retry)


def reconcile_call(
    actor: Actor, call_id: UUID, reason: str, *, happened: bool, result: codec.Json = None
) -> None:
    call = _find(actor, call_id)
    if waiting := Execution.objects.unfinished().filter(request=call.request_id, call_id=call.id).first():
        executions.reconcile(actor, waiting.id, reason, happened=happened, result=result)
        return

    def settle(locked: OutboxMessage) -> None:
        outbox.reconcile(locked, happened=happened, result=codec.checked_value(result, "`result`"))
        if locked.action and not happened:
            outbox.discard(locked)  # Its execution was cancelled, so nothing wants it any more.

    _repair(actor, call, reason, AuditEntry.Type.CALL_RECONCILED, settle, happened=happened)


def discard_call(actor: Actor, call_id: UUID, reason: str) -> None:
    """Give up on a call, which lets those behind it go."""
    _repair(actor, _find(actor, call_id), reason, AuditEntry.Type.CALL_DISCARDED, outbox.discard)


def _find(actor: Actor, call_id: UUID) -> OutboxMessage:
    permissions.require(actor, Role.OPERATE)
    if call := OutboxMessage.objects.filter(scope=actor.scope, pk=call_id).first():
        return call
    raise NotFound("There is no such call.")


def _repair(
    actor: Actor,
    call: OutboxMessage,
    reason: str,
    type: str,
    fix: Callable[[OutboxMessage], None],
    **detail: object,
) -> None:
    def work(changes: Changes) -> None:
        case = cases.get(actor, call.request_id, lock=True)
        fix(OutboxMessage.objects.select_for_update(no_key=True).get(pk=call.pk))
        about = {"call": str(call.id), "integration": call.integration}
        changes.audit(case.request, type, actor, about | detail, reason=reason)
        changes.leaves_work = True

    repair(actor, reason, work)
