"""Long polls. Idle workers poll all day, so they get only a part of the threads that may sleep."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import get_args

from django.conf import settings
from django.http import HttpRequest

from orchestrator.api import headers, patience

_PREFER = get_args(headers.Patience)[1]
_polls = threading.BoundedSemaphore(settings.WAYPOST_WEB_THREADS // 2)


@contextmanager
def granted(request: HttpRequest) -> Iterator[float]:
    """The seconds of `Prefer: wait`, or none if too many calls already wait."""
    asked = _PREFER.read(request)
    if not (asked and _polls.acquire(blocking=False)):
        yield 0
        return
    try:
        with patience.granted(asked) as seconds:
            yield seconds
    finally:
        _polls.release()
