"""The outbox on SQLite. A transaction holds the whole database, so it needs no row locks."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db import connection

from messaging.models import Attempt, Integration, OutboxMessage
from messaging.models.outbox import fronts, with_fronts
from messaging.storage.interface import PROGRESS, Select


def prepare(sql: str, values: Sequence[Any], width: int) -> Select:
    def select() -> Sequence[Sequence[Any]]:
        with connection.cursor() as cursor:
            return list(cursor.execute(sql, values).fetchall())

    return select


def lock_integration(name: str) -> Integration | None:
    return Integration.objects.filter(pk=name).first()


def lock_due(integration: str, now: datetime, limit: int) -> list[OutboxMessage]:
    return list(with_fronts().filter(integration=integration).free().due(now)[:limit])


def lock(ids: Sequence[UUID]) -> list[OutboxMessage]:
    return list(OutboxMessage.objects.filter(pk__in=ids).order_by("pk"))


def add(calls: Sequence[OutboxMessage]) -> None:
    OutboxMessage.objects.bulk_create(calls)


def save(calls: Sequence[OutboxMessage], attempts: Sequence[Attempt] = ()) -> None:
    # An upsert is many times faster than `bulk_update`.
    OutboxMessage.objects.bulk_create(
        calls, update_conflicts=True, unique_fields=["id"], update_fields=PROGRESS
    )
    Attempt.objects.bulk_create(attempts)


def wake_fronts(calls: Sequence[OutboxMessage], now: datetime) -> None:
    if calls and (next_up := fronts(calls)):
        held = OutboxMessage.objects.filter(pk__in=next_up, status=OutboxMessage.Status.PENDING, due_at=None)
        held.update(due_at=now)
