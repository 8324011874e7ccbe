"""The hot write: all the rows of a batch, as one statement."""

from collections.abc import Collection, Sequence
from functools import cache
from itertools import repeat
from operator import is_, itemgetter
from typing import Any

from django.db import connection

from messaging.rows import Row
from messaging.storage.wire import COMMIT, array, encode, run
from processes.storage.interface import Writes

Columns = dict[str, Any]

_MANY = 16  # From this many rows on, it pays to send the values that they share only once.


def write(writes: Writes, *, commit: bool) -> None:
    parts: list[str] = []
    values: list[bytes] = []
    for model, rows in writes.inserts.items():
        many, new = len(rows) >= _MANY, [*map(vars, rows)]
        parts.append(_insert(model, many))
        values += map(encode, _factored(new, _insertable(model)) if many else [new])
    for (model, columns), rows in writes.updates.items():
        many, changed = len(rows) >= _MANY, [*map(vars, rows)]
        shared, own = _factored(changed, columns) if many else ({}, _only(changed, columns))
        by_id = dict(zip(map(itemgetter("id"), changed), own, strict=True))
        parts.append(_update(model, columns, many))
        values += [*([encode(shared)] if many else []), encode(by_id), array(by_id)]
    if writes.closed:
        parts.append("DELETE FROM processes_wait WHERE id = ANY({}::uuid[])")
        values.append(array(writes.closed))
    run((_together(*parts), values), *([COMMIT] if commit else []))


def _factored(rows: Sequence[Columns], columns: Collection[str]) -> tuple[Columns, list[Columns]]:
    """What all the rows share, and what is left of each. Shared means identical: to `==`, 1 is true."""
    first = rows[0]
    shared = {c: first[c] for c in columns if all(map(is_, map(itemgetter(c), rows), repeat(first[c])))}
    return shared, _only(rows, [column for column in columns if column not in shared])


def _only(rows: Sequence[Columns], columns: Sequence[str]) -> list[Columns]:
    return [{column: row[column] for column in columns} for row in rows]


@cache
def _together(*parts: str) -> str:
    statement = "WITH " + ", ".join(f"w{n} AS ({part})" for n, part in enumerate(parts)) + " SELECT"
    return statement.format(*(f"${n}" for n in range(1, statement.count("{}") + 1)))


@cache
def _insertable(model: type[Row]) -> Sequence[str]:
    return [field.attname for field in model._meta.concrete_fields if not field.auto_created]


@cache
def _insert(model: type[Row], many: bool) -> str:
    table, names = model._meta.db_table, ", ".join(f'"{column}"' for column in _insertable(model))
    base = f"json_populate_record(NULL::{table}, {{}}::json)" if many else f"NULL::{table}"
    return f"INSERT INTO {table} ({names}) SELECT {names} FROM json_populate_recordset({base}, {{}}::json)"


@cache
def _update(model: type[Row], columns: Sequence[str], many: bool) -> str:
    """Each row looks itself up in an object keyed by id. A join could be planned as a quadratic one."""
    fields = [field for field in model._meta.concrete_fields if field.column in columns]
    names = ", ".join(f'"{field.column}"' for field in fields)
    typed = ", ".join(f'"{field.column}" {field.db_type(connection)}' for field in fields)
    values = ("{}::jsonb || " if many else "") + "({}::jsonb -> t.id::text)"
    change = f"({names}) = (SELECT * FROM jsonb_to_record({values}) AS v({typed}))"
    return f"UPDATE {model._meta.db_table} t SET {change} WHERE id = ANY({{}}::uuid[])"
