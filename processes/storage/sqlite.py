"""Storage on SQLite. A transaction holds the whole database, so it needs no row locks."""

import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from uuid import UUID

from django.db import OperationalError, connection
from django.db.models import BooleanField, Exists, F, Func, OuterRef, Q, Value

from messaging import codec
from processes import addresses
from processes.models import AuditEntry, Execution, Flow, Request, Wait
from processes.models.executions import CALLING, PENDING, UNFINISHED
from processes.storage.interface import Rows, Wanted, Writes

BEGIN_SNAPSHOT = "BEGIN DEFERRED"

_POLL_SECONDS = 0.02

# Written out, because the ORM takes several times longer to build these than SQLite takes to answer them.
_LISTED = "IN (SELECT value FROM json_each(%s))"
_REQUESTS = f"SELECT * FROM processes_request WHERE id {_LISTED}"
_WAITS = f"SELECT * FROM processes_wait WHERE request_id {_LISTED} AND branch = 0"
_REPLAYS = f"SELECT * FROM processes_execution WHERE request_id {_LISTED} AND idempotency_key {_LISTED}"
_MAILBOXES = f"""
    SELECT e.* FROM json_each(%s) r CROSS JOIN processes_execution e ON e.id IN (
        SELECT id FROM processes_execution
        WHERE request_id = r.value AND status IN {tuple(map(str, UNFINISHED))} ORDER BY queued, id LIMIT %s)
"""


def read(wanted: Wanted, *, lock: bool) -> Rows:
    if lock:
        return _read(wanted)
    # A savepoint reads from one snapshot without taking the write lock, as BEGIN IMMEDIATE would.
    with connection.cursor() as cursor:
        cursor.execute("SAVEPOINT snapshot")
        try:
            return _read(wanted)
        finally:
            cursor.execute("RELEASE snapshot")


def _read(wanted: Wanted) -> Rows:
    named = Request.objects.raw(_REQUESTS, [_list(wanted.ids)])
    requests = [row for row in named if wanted.scope in (None, row.scope)]
    ids = _list(row.id for row in requests)
    found = list(Execution.objects.raw(_MAILBOXES, [ids, wanted.depth]))
    if wanted.keys:
        keys = codec.encode([key for _, key in wanted.keys]).decode()
        found += Execution.objects.raw(_REPLAYS, [ids, keys])
    return Rows(requests, list(Wait.objects.raw(_WAITS, [ids])), found)


def _list(ids: Iterable[UUID]) -> str:
    return codec.encode([each.hex for each in ids]).decode()


def claim(limit: int) -> list[UUID]:
    calling = Execution.objects.filter(request=OuterRef("request"), status__in=CALLING)
    ready = Execution.objects.filter(~Exists(calling), status=PENDING).order_by("id")
    return list(ready.values_list("request", flat=True)[:limit])


def claim_jobs(scope: str, topic: str, now: datetime, limit: int) -> list[Wait]:
    return list(Wait.objects.jobs().filter(scope=scope, name=topic).due(now)[:limit])


def lock_jobs(scope: str, ids: Collection[UUID]) -> list[Wait]:
    # By id alone: given the scope, SQLite may choose to scan it.
    return [wait for wait in Wait.objects.filter(pk__in=ids) if (wait.scope, wait.kind) == (scope, "job")]


def before_start(
    flows: Collection[str], scope: str, owner: str, keys: Collection[str]
) -> tuple[dict[str, UUID], dict[str, UUID]]:
    published = Flow.objects.published().filter(key__in=flows).values_list("key", "id")
    made = Request.objects.filter(scope=scope, owner=owner, idempotency_key__in=keys)
    return dict(published), {str(key): pk for key, pk in made.values_list("idempotency_key", "id")}


def write(writes: Writes, *, commit: bool) -> None:
    with connection.cursor() as cursor:
        for (model, columns), rows in writes.updates.items():
            fields = [model._meta.get_field(column) for column in (*columns, "id")]
            changes = ", ".join(f'"{column}" = %s' for column in columns)
            values = [[f.get_db_prep_save(vars(row)[f.attname], cursor.db) for f in fields] for row in rows]  # type: ignore[union-attr]
            cursor.executemany(f"UPDATE {model._meta.db_table} SET {changes} WHERE id = %s", values)
        if writes.closed:
            cursor.executemany(
                f"DELETE FROM {Wait._meta.db_table} WHERE id = %s", [[pk.hex] for pk in writes.closed]
            )
    for model, rows in writes.inserts.items():
        model._base_manager.bulk_create(rows)


def data_equals(column: str, path: Sequence[str], value: codec.Json) -> Q:
    wanted = [Value(".".join(path)), Value(codec.encode(value).decode())]
    return Q(Func(F(column), *wanted, function="waypost_data_equals", output_field=BooleanField()))


def tune() -> None:
    # SQLite's own JSON functions would round long numbers.
    connection.connection.create_function("waypost_data_equals", 3, _data_equals, deterministic=True)


def _data_equals(data: str, path: str, value: str) -> bool:
    return codec.same(addresses.value_at(codec.decode(data), path), codec.decode(value))


def protect() -> None:
    audit, flow = AuditEntry._meta.db_table, Flow._meta.db_table
    triggers = {
        "audit_is_never_changed": f"UPDATE ON {audit}",
        "audit_is_never_deleted": f"DELETE ON {audit}",
        "flow_version_is_never_changed": f"""UPDATE ON {flow} WHEN
            (NEW.key, NEW.version, NEW.format, NEW.source)
            != (OLD.key, OLD.version, OLD.format, OLD.source)""",
    }
    with connection.cursor() as cursor:
        for name, event in triggers.items():
            cursor.execute(
                f"CREATE TRIGGER IF NOT EXISTS {name} BEFORE {event} BEGIN SELECT RAISE(ABORT, '{name}'); END"
            )


def obstacle_to_pruning() -> str:
    """There are no logins: whoever can write the file may prune."""
    return ""


@contextmanager
def pruning() -> Iterator[None]:
    # The trigger is back before the commit, or by the rollback, so no other connection finds it missing.
    with connection.cursor() as cursor:
        cursor.execute("DROP TRIGGER IF EXISTS audit_is_never_deleted")
    yield
    protect()


def is_outage(error: Exception) -> bool:
    return isinstance(error, OperationalError)


def is_lost_race(error: Exception) -> bool:
    return False


def ring() -> None:
    """Every commit is a ring already."""


def rings(timeout: float) -> Iterator[bool]:
    seen, since = None, time.monotonic()
    with connection.cursor() as cursor:
        while True:
            version = cursor.execute("PRAGMA data_version").fetchone()
            if version != seen or time.monotonic() - since > timeout:
                yield version != seen
                seen, since = version, time.monotonic()
            time.sleep(_POLL_SECONDS)
