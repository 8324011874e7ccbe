"""A share of the web threads may sleep in `Prefer: wait`. The others stay free for calls that do not."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings

_beds = threading.BoundedSemaphore(max(settings.WAYPOST_WEB_THREADS * 3 // 4, 1))


@contextmanager
def granted(seconds: float) -> Iterator[float]:
    """How long this thread may sleep: as long as was asked, or not at all if too many already do."""
    if not _beds.acquire(blocking=False):
        yield 0
        return
    try:
        yield seconds
    finally:
        _beds.release()
