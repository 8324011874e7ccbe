"""Wake-ups by NOTIFY. A thread sends them after the commit: inside it they would halve throughput."""

import contextlib
import os
import threading
import time
from collections.abc import Iterator
from functools import cache

from django.db import Error, connection

_PAUSE_SECONDS = 0.01  # Rings that come closer together than this are sent as one.
_IDLE_SECONDS = 1


def ring() -> None:
    _button(os.getpid()).set()


def rings(timeout: float) -> Iterator[bool]:
    with connection.cursor() as cursor, connection.wrap_database_errors:
        cursor.execute("LISTEN waypost")
        yield True  # For whatever rang before.
        while True:
            yield bool(list(connection.connection.notifies(timeout=timeout, stop_after=1)))


@cache
def _button(pid: int) -> threading.Event:
    """One for each process: a fork does not inherit the thread."""
    pressed = threading.Event()
    threading.Thread(target=_relay, args=[pressed], name="doorbell", daemon=True).start()
    return pressed


def _relay(pressed: threading.Event) -> None:
    while pressed.wait():
        with contextlib.suppress(Error), contextlib.closing(connection), connection.cursor() as cursor:
            while pressed.wait(_IDLE_SECONDS):
                pressed.clear()
                cursor.execute("NOTIFY waypost")
                time.sleep(_PAUSE_SECONDS)
        if pressed.is_set():
            time.sleep(_IDLE_SECONDS)  # The database is away.
