"""The outbox on PostgreSQL. Rows travel as JSON, so one prepared statement serves a batch of any size."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from operator import itemgetter
from typing import Any, cast
from uuid import UUID

from django.db import connection
from django.db.backends.postgresql.operations import DatabaseOperations

from messaging import codec
from messaging.models import Attempt, Integration, OutboxMessage
from messaging.models.outbox import FRONTS
from messaging.rows import Row
from messaging.sql.wire import array, columns, encode, run
from messaging.storage.interface import PROGRESS, Select

_CALLS = OutboxMessage._meta.db_table


def _front(lane: Iterable[str]) -> str:
    """The id of the call whose turn it is in a lane of the call `c`."""
    same = " AND ".join(f"{column} = c.{column}" for column in lane)
    return f"(SELECT id FROM {_CALLS} WHERE {same} AND turn IS NOT NULL ORDER BY turn, id LIMIT 1)"


def _insert(model: type[Row], rows: str, *, without: str) -> str:
    table = model._meta.db_table
    names = ", ".join(field.attname for field in model._meta.concrete_fields if field.attname != without)
    return f"INSERT INTO {table} ({names}) SELECT {names} FROM json_populate_recordset(NULL::{table}, {rows})"


_FRONTS = ", ".join(map(_front, FRONTS.values()))

_LOCK_INTEGRATION = """
    SELECT to_json(ARRAY(SELECT i FROM messaging_integration i WHERE name = $1 FOR NO KEY UPDATE SKIP LOCKED))
"""

# It must walk its index in order. Planned for a short queue, it might sort the whole of a long one.
_IN_ORDER = ("SET LOCAL enable_bitmapscan = off", ())

_LOCK_DUE = f"""
    SELECT to_json(ARRAY(
        SELECT json_build_array(c, {_FRONTS}) FROM (
            SELECT * FROM {_CALLS} WHERE integration = $1 AND holder IS NULL AND due_at <= $2
            ORDER BY due_at LIMIT $3::int FOR NO KEY UPDATE SKIP LOCKED) c))
"""

_LOCK = f"SELECT to_json(ARRAY(SELECT c FROM {_CALLS} c WHERE id = ANY($1) ORDER BY id FOR NO KEY UPDATE))"

_ADD = _insert(OutboxMessage, "$1", without="turn")

# Each call looks itself up in an object keyed by id. A join could be planned as a quadratic one.
_SAVE = f"""
    WITH attempts AS ({_insert(Attempt, "$3", without="id")})
    UPDATE {_CALLS} c SET ({", ".join(PROGRESS)}) = (
        SELECT {", ".join(PROGRESS)} FROM jsonb_populate_record(NULL::{_CALLS}, $2::jsonb -> c.id::text))
    WHERE id = ANY($1)
"""

# IS NOT DISTINCT FROM keeps the planner from scanning all pending calls.
_WAKE_FRONTS = f"""
    UPDATE {_CALLS} SET due_at = $2
    WHERE id = ANY(ARRAY(SELECT unnest(ARRAY[{_FRONTS}]) FROM {_CALLS} c WHERE id = ANY($1)))
    AND status IS NOT DISTINCT FROM 'PENDING' AND due_at IS NULL
"""

_calls = codec.decoder(list[columns(OutboxMessage)])  # type: ignore[misc]
_with_fronts = codec.decoder(list[tuple[columns(OutboxMessage), UUID | None, UUID | None]])  # type: ignore[misc]
_progress = itemgetter(*PROGRESS)


def prepare(sql: str, values: Sequence[Any], width: int) -> Select:
    # With its values written in, so that the planner can match them to partial indexes.
    query = cast(DatabaseOperations, connection.ops).compose_sql(sql, values)
    names = ", ".join(f"c{number}" for number in range(width))
    statement = f"SELECT to_json(ARRAY(SELECT json_build_array({names}) FROM ({query}) found({names})))"
    return lambda: codec.decode(run((statement, ())))


def lock_integration(name: str) -> Integration | None:
    found = codec.decode(run((_LOCK_INTEGRATION, [name.encode()])))
    return Integration(**found[0]) if found else None


def lock_due(integration: str, now: datetime, limit: int) -> list[OutboxMessage]:
    values = [integration.encode(), now.isoformat().encode(), b"%d" % limit]
    found = _with_fronts(run(_IN_ORDER, (_LOCK_DUE, values)))
    return [OutboxMessage.wrap(call | dict(zip(FRONTS, fronts, strict=True))) for call, *fronts in found]


def lock(ids: Sequence[UUID]) -> list[OutboxMessage]:
    return [*map(OutboxMessage.wrap, _calls(run((_LOCK, [array(ids)]))))] if ids else []


def add(calls: Sequence[OutboxMessage]) -> None:
    if calls:
        run((_ADD, [encode([*map(vars, calls)])]))


def save(calls: Sequence[OutboxMessage], attempts: Sequence[Attempt] = ()) -> None:
    if calls or attempts:
        by_id = {call.id: dict(zip(PROGRESS, _progress(vars(call)), strict=True)) for call in calls}
        run((_SAVE, [array(by_id), encode(by_id), encode([*map(vars, attempts)])]))


def wake_fronts(calls: Sequence[OutboxMessage], now: datetime) -> None:
    if calls:
        run((_WAKE_FRONTS, [array([call.id for call in calls]), now.isoformat().encode()]))
