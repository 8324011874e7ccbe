"""What each database's module provides. A batch with nothing in it costs no statement."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any, Protocol
from uuid import UUID

from messaging.models import Attempt, Integration, OutboxMessage

Select = Callable[[], Sequence[Sequence[Any]]]

# The columns that a call's transitions change.
PROGRESS = (
    "status",
    "reply",
    "error",
    "unreported",
    "turn",
    "tries",
    "failures",
    "uncertain",
    "due_at",
    "holder",
)


class Storage(Protocol):
    def prepare(self, sql: str, values: Sequence[Any], width: int) -> Select:
        """A query that never changes, and has `width` columns. It gives times as text."""

    def lock_integration(self, name: str) -> Integration | None:
        """None if it is gone, or if another transaction has it."""

    def lock_due(self, integration: str, now: datetime, limit: int) -> list[OutboxMessage]:
        """The free calls that have been due longest, with their fronts, passing over locked ones."""

    def lock(self, ids: Sequence[UUID]) -> list[OutboxMessage]:
        """In id order."""

    def add(self, calls: Sequence[OutboxMessage]) -> None:
        """They get their turn from the database's clock."""

    def save(self, calls: Sequence[OutboxMessage], attempts: Sequence[Attempt] = ()) -> None:
        """Write what transitions did to locked calls, and add the attempts."""

    def wake_fronts(self, calls: Sequence[OutboxMessage], now: datetime) -> None:
        """Make the calls due that are held at the front of the lanes of these."""
