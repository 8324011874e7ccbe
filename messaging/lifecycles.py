"""Lifecycles. django-fsm's `@transition`s are the only table of them; all else is derived here."""

from collections.abc import Callable
from typing import Any

from django.db import models, transaction
from django_fsm import TransitionNotAllowed

from messaging.refusals import Conflict

Transition = Callable[..., Any]


def table(transition: Transition) -> dict[str, str]:
    """For each status that `transition` may leave, the status it leads to."""
    steps = transition._django_fsm.transitions  # type: ignore[attr-defined]
    return {source: step.target for source, step in steps.items()}


def require(row: Any, transition: Transition) -> None:
    """Refuse a caller who asks for a transition that the row's status does not allow."""
    if row.status not in table(transition):
        allowed = " or ".join(table(transition))
        raise Conflict(
            f"This {row._meta.verbose_name} is {row.status}; it must be {allowed}.",
            code="ILLEGAL_TRANSITION",
            current_status=row.status,
        )


@transaction.atomic
def move_all(rows: models.QuerySet[Any], transition: Transition, **values: object) -> int:
    """Take `transition` on all the rows with one write, or on none if any of them may not."""
    steps = table(transition)
    statuses = dict(
        rows.select_for_update(of=["self"], no_key=True).order_by("pk").values_list("pk", "status")
    )
    if illegal := set(statuses.values()) - steps.keys():
        raise TransitionNotAllowed(f"Cannot {transition.__name__} from {', '.join(sorted(illegal))}.")
    [target] = set(steps.values())
    return int(rows.model._default_manager.filter(pk__in=statuses).update(status=target, **values))
