"""Questions that idle workers ask over and over."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from django.db import connection
from django.db.models import QuerySet


class Probe:
    """The first value of each queryset, with one query.

    It is compiled once: that takes the ORM many times longer than the database takes to answer.
    """

    def __init__(self, *querysets: QuerySet[Any]) -> None:
        self._querysets = querysets

    def __call__(self) -> Sequence[object]:
        with connection.cursor() as cursor:
            cursor.execute(*self._query)
            return tuple(cursor.fetchone())

    @cached_property
    def _query(self) -> tuple[str, Sequence[Any]]:
        parts = [rows[:1].query.sql_with_params() for rows in self._querysets]
        columns = ", ".join(f"({sql})" for sql, _ in parts)
        return f"SELECT {columns}", [value for _, values in parts for value in values]
