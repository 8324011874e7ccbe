"""`Prefer: wait`. A call that waits holds a web thread, so only some may wait at once."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.http import HttpRequest

_WAIT = re.compile(r'(?:^|,)\s*wait\s*=\s*"?([0-9]{1,9})\b', re.IGNORECASE)
_seats = threading.BoundedSemaphore(settings.WAYPOST_WEB_THREADS // 2)


@contextmanager
def of(request: HttpRequest) -> Iterator[float]:
    """The seconds for which this call may wait: those that it asks for, or none if every seat is taken."""
    asked = _WAIT.search(request.META.get("HTTP_PREFER", ""))
    if not (asked and _seats.acquire(blocking=False)):
        yield 0
        return
    try:
        yield int(asked[1])
    finally:
        _seats.release()
