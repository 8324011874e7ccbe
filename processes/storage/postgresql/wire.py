"""Prepared statements on Django's own connection."""

from collections.abc import Sequence

import psycopg
from django.db import connection

Statement = tuple[str, Sequence[bytes | None]]


def run(*statements: Statement) -> bytes:
    """Run the statements in order. The answer is the one value that the last of them selects."""
    connection.ensure_connection()
    raw = connection.connection
    with connection.wrap_database_errors:
        if not hasattr(raw, "tuned"):
            raw.execute("SET enable_seqscan = off; SET jit = off; SET plan_cache_mode = force_generic_plan")
            raw.prepare_threshold = 5
            raw.tuned = True
        cursor = psycopg.RawCursor(raw)
        for sql, values in statements:
            cursor.execute(sql, [v and v.decode() for v in values], prepare=True)
        result = cursor.pgresult
        return result.get_value(0, 0) if result.nfields else b""
