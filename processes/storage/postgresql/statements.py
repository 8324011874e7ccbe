"""The hot statements. Rows travel as JSON, so one prepared statement serves a batch of any size."""

from collections.abc import Collection, Sequence
from datetime import datetime
from functools import cache
from typing import Any, TypedDict, cast
from uuid import UUID

import msgspec
from django.db import connection, models

from messaging import codec
from processes.models import Execution, Request, Wait
from processes.models.executions import UNFINISHED
from processes.models.rows import Row
from processes.storage.interface import Rows, Wanted, Writes
from processes.storage.postgresql.wire import COMMIT, run

_UNFINISHED = "status IN ({})".format(", ".join(f"'{status}'" for status in UNFINISHED))

_WANTED = "FROM processes_request r WHERE id = ANY($1::uuid[]) AND scope = coalesce($2::text, scope)"

# NO KEY, so that adding to a request's mailbox never waits for its lock.
_LOCK = f"SELECT {_WANTED} ORDER BY id FOR NO KEY UPDATE"

_READ = f"""
    SELECT json_build_array(
        ARRAY(SELECT r {_WANTED}),
        ARRAY(SELECT w FROM processes_wait w WHERE request_id = ANY($1::uuid[]) AND branch = 0),
        ARRAY(
            SELECT e FROM unnest($1::uuid[]) r(id), LATERAL (
                SELECT e FROM processes_execution e WHERE request_id = r.id AND {_UNFINISHED}
                ORDER BY queued, e.id LIMIT $3::int) mailbox
            UNION ALL
            SELECT e FROM json_array_elements($4::json) k, LATERAL (
                SELECT e FROM processes_execution e
                WHERE request_id = (k->>0)::uuid AND idempotency_key = k->>1 LIMIT 1) replay))
"""

# A claim must walk its index in order. Planned for a short queue, it might sort the whole of a long one.
_IN_ORDER = ("SET LOCAL enable_bitmapscan = off", ())

# OFFSET 0 keeps the order in the subquery, so that no more requests are locked than are returned.
_CLAIM = f"""
    SELECT to_json(ARRAY(
        SELECT r.id FROM (
            SELECT request_id FROM processes_execution e WHERE status = 'PENDING' AND NOT EXISTS (
                SELECT FROM processes_execution WHERE request_id = e.request_id
                AND NOT queued AND {_UNFINISHED} AND status != 'PENDING' OFFSET 0)
            ORDER BY id OFFSET 0) e,
        LATERAL (SELECT id FROM processes_request WHERE id = e.request_id FOR NO KEY UPDATE SKIP LOCKED) r
        LIMIT $1::int))
"""

_CLAIM_JOBS = """
    SELECT to_json(ARRAY(
        SELECT w FROM processes_wait w
        WHERE kind = 'job' AND scope = $1::text AND name = $2::text AND due_at <= $3::timestamptz
        ORDER BY due_at LIMIT $4::int FOR NO KEY UPDATE SKIP LOCKED))
"""

# IS NOT DISTINCT FROM keeps the planner from scanning the scope's jobs.
_LOCK_JOBS = """
    SELECT to_json(ARRAY(
        SELECT w FROM processes_wait w
        WHERE id = ANY($2::uuid[]) AND (kind, scope) IS NOT DISTINCT FROM ('job', $1::text)
        ORDER BY id FOR NO KEY UPDATE))
"""

_BEFORE_START = """
    SELECT json_build_array(
        (SELECT coalesce(json_object_agg(key, id), '{}') FROM processes_flow
         WHERE status = 'PUBLISHED' AND key = ANY(ARRAY(SELECT json_array_elements_text($1::json)))),
        (SELECT coalesce(json_object_agg(k, id), '{}') FROM json_array_elements_text($4::json) k, LATERAL (
            SELECT id, scope, owner FROM processes_request WHERE idempotency_key = k
            AND (scope, owner) IS NOT DISTINCT FROM ($2::text, $3::text) LIMIT 1) made))
"""


def _columns(model: type[Row]) -> Any:
    """The type that makes msgspec turn a row's JSON into a model's attributes."""

    def kind(field: "models.Field[Any, Any]") -> Any:
        if isinstance(field, models.UUIDField | models.ForeignKey):
            return UUID | None
        return datetime | None if isinstance(field, models.DateTimeField) else Any

    return cast(Any, TypedDict)(model.__name__, {f.attname: kind(f) for f in model._meta.concrete_fields})


_READ_MODELS = (Request, Wait, Execution)
_rows = codec.decoder(tuple[*(list[_columns(model)] for model in _READ_MODELS)])  # type: ignore[misc]
_waits = codec.decoder(list[_columns(Wait)])  # type: ignore[misc]
_ids = codec.decoder(list[UUID])
_by_key = codec.decoder(tuple[dict[str, UUID], dict[str, UUID]])
# The one value in a row's `__dict__` that is not JSON is Django's `_state`, which no column reads.
_encode = msgspec.json.Encoder(decimal_format="number", enc_hook=lambda state: None).encode


def read(wanted: Wanted, *, lock: bool) -> Rows:
    which = [_array(wanted.ids), None if wanted.scope is None else wanted.scope.encode()]
    reading = (_READ, [*which, b"%d" % wanted.depth, _encode(wanted.keys)])
    # Two statements: the second one's snapshot must begin after the locks are held.
    requests, waits, executions = _rows(run((_LOCK, which), reading) if lock else run(reading))
    return Rows([*map(Request.wrap, requests)], [*map(Wait.wrap, waits)], [*map(Execution.wrap, executions)])


def claim(limit: int) -> list[UUID]:
    return cast(list[UUID], _ids(run(_IN_ORDER, (_CLAIM, [b"%d" % limit]))))


def claim_jobs(scope: str, topic: str, now: datetime, limit: int) -> list[Wait]:
    values = [scope.encode(), topic.encode(), now.isoformat().encode(), b"%d" % limit]
    return [*map(Wait.wrap, _waits(run(_IN_ORDER, (_CLAIM_JOBS, values))))]


def lock_jobs(scope: str, ids: Collection[UUID]) -> list[Wait]:
    return [*map(Wait.wrap, _waits(run((_LOCK_JOBS, [scope.encode(), _array(ids)]))))]


def before_start(
    flows: Collection[str], scope: str, owner: str, keys: Collection[str]
) -> tuple[dict[str, UUID], dict[str, UUID]]:
    published, made = _by_key(
        run((_BEFORE_START, [_encode(flows), scope.encode(), owner.encode(), _encode(keys)]))
    )
    return published, made


def write(writes: Writes, *, commit: bool) -> None:
    """All of a batch's writes, as one statement."""
    values = [_encode([vars(row) for row in rows]) for rows in writes.inserts.values()]
    for (_, columns), rows in writes.updates.items():
        changed = {row["id"]: {name: row[name] for name in columns} for row in map(vars, rows)}
        values += [_encode(changed), _array(changed)]
    if writes.closed:
        values.append(_array(writes.closed))
    writing = (_write(tuple(writes.inserts), tuple(writes.updates), bool(writes.closed)), values)
    run(writing, COMMIT) if commit else run(writing)


@cache
def _write(
    inserts: Sequence[type[Row]], updates: Sequence[tuple[type[Row], Sequence[str]]], closing: bool
) -> str:
    parts = [_insert(model) for model in inserts] + [_update(model, columns) for model, columns in updates]
    if closing:
        parts.append("DELETE FROM processes_wait WHERE id = ANY({}::uuid[])")
    statement = "WITH " + ", ".join(f"w{n} AS ({part})" for n, part in enumerate(parts)) + " SELECT"
    return statement.format(*(f"${n}" for n in range(1, statement.count("{}") + 1)))


def _insert(model: type[Row]) -> str:
    table = model._meta.db_table
    names = ", ".join(f'"{f.column}"' for f in model._meta.concrete_fields if not f.auto_created)
    rows = f"json_populate_recordset(NULL::{table}, {{}}::json)"
    return f"INSERT INTO {table} ({names}) SELECT {names} FROM {rows}"


def _update(model: type[Row], columns: Sequence[str]) -> str:
    """Each row looks itself up in an object keyed by id. A join could be planned as a quadratic one."""
    fields = [field for field in model._meta.concrete_fields if field.column in columns]
    names = ", ".join(f'"{field.column}"' for field in fields)
    typed = ", ".join(f'"{field.column}" {field.db_type(connection)}' for field in fields)
    return (
        f"UPDATE {model._meta.db_table} t SET ({names}) ="
        f" (SELECT * FROM jsonb_to_record({{}}::jsonb -> t.id::text) AS v({typed}))"
        " WHERE id = ANY({}::uuid[])"
    )


def _array(ids: Collection[UUID]) -> bytes:
    return b"{%b}" % _encode(list(ids))[1:-1]
