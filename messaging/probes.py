"""Questions that workers ask over and over.

Each is compiled once: that takes the ORM many times longer than the database takes to answer.
"""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from django.db.models import QuerySet

from messaging.storage import backend
from messaging.storage.interface import Select


class Probe:
    """The first value of each queryset, with one query."""

    def __init__(self, *querysets: QuerySet[Any]) -> None:
        self._querysets = querysets

    def __call__(self) -> Sequence[object]:
        return self._select()[0]

    @cached_property
    def _select(self) -> Select:
        parts = [rows[:1].query.sql_with_params() for rows in self._querysets]
        columns = ", ".join(f"({sql})" for sql, _ in parts)
        return backend.prepare(f"SELECT {columns}", [value for _, own in parts for value in own], len(parts))


class Survey:
    """These fields of all the rows of a queryset."""

    def __init__(self, rows: QuerySet[Any], *fields: str) -> None:
        self._rows, self._fields = rows, fields

    def __call__(self) -> Sequence[Sequence[Any]]:
        return self._select()

    @cached_property
    def _select(self) -> Select:
        sql, values = self._rows.values_list(*self._fields).query.sql_with_params()
        return backend.prepare(sql, values, len(self._fields))


def moment(value: object) -> datetime | None:
    """A time, from the form in which either database answers these questions."""
    if value is None:
        return None
    found = datetime.fromisoformat(str(value))
    return found if found.tzinfo else found.replace(tzinfo=UTC)
