"""Storage on SQLite. A transaction holds the whole database, so it needs no row locks."""

import time
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from uuid import UUID

from django.db import OperationalError, connection
from django.db.models import BooleanField, Exists, F, Func, OuterRef, Q, Value, Window
from django.db.models.functions import RowNumber

from messaging import codec
from processes import addresses
from processes.models import AuditEntry, Execution, Flow, Request, Wait
from processes.models.executions import CALLING, PENDING
from processes.storage.interface import Rows, Wanted, Writes

_POLL_SECONDS = 0.02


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
    requests = [row for row in Request.objects.filter(pk__in=wanted.ids) if wanted.scope in (None, row.scope)]
    executions = Execution.objects.filter(request__in=requests)
    found: list[Execution] = []
    if len(requests) > 1:
        place = Window(RowNumber(), partition_by="request", order_by=["queued", "id"])
        found += executions.unfinished().annotate(place=place).filter(place__lte=wanted.depth)
    else:  # A window costs the ORM more than all the rest.
        found += executions.unfinished().in_turn()[: wanted.depth]
    if wanted.keys:
        found += executions.filter(idempotency_key__in={key for _, key in wanted.keys})
    return Rows(requests, list(Wait.objects.filter(request__in=requests, branch=0)), found)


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
    return addresses.same(addresses.value_at(codec.decode(data), path), codec.decode(value))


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
