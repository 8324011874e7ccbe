"""Filling the outbox. Real workers empty it."""

from benchmarks.drivers.waypost.calls import start_all
from benchmarks.flows import CALLS_AT_ONCE, PAYLOAD
from messaging.models import Integration
from processes.storage import backend


def hold(url: str, count: int, workers: int) -> None:
    """Queue deliveries that no worker takes yet."""
    Integration.objects.update(url=url, concurrency=CALLS_AT_ONCE, paused=True)
    start_all("Notice", count, PAYLOAD)


def release() -> None:
    Integration.objects.update(paused=False)
    backend.ring()
