"""The threads that make calls. They touch no table of the outbox."""

import logging
import sys
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from queue import SimpleQueue
from time import monotonic

from django.utils import timezone

from messaging.claims import LEASE_MARGIN
from messaging.integrations.answers import Compiler
from messaging.integrations.connectors import Connectors
from messaging.integrations.interface import Call, Connector, Outcome, Unknown, Unreachable
from messaging.models import Integration, OutboxMessage
from messaging.reports import Report

logger = logging.getLogger(__name__)


class Senders:
    def __init__(self, refused_when: Compiler, on_finished: Callable[[], None]) -> None:
        self._connectors = Connectors(refused_when)
        self._on_finished = on_finished
        # Each integration has its own cap. A shared one would let a slow integration starve the others.
        self._threads = ThreadPoolExecutor(sys.maxsize, "sender")
        self._finished: SimpleQueue[tuple[str, Report]] = SimpleQueue()
        self._news = threading.Event()
        self._busy: Counter[str] = Counter()
        self._last_lease_ends = 0.0

    @property
    def in_flight(self) -> int:
        return self._busy.total()

    @property
    def worth_waiting_for(self) -> bool:
        """False once all that is left in flight has outlasted its lease."""
        return self.in_flight > 0 and monotonic() < self._last_lease_ends

    def room(self, integration: Integration) -> int:
        return max(0, integration.concurrency - self._busy[integration.name])

    def start(self, integration: Integration, calls: Sequence[OutboxMessage], leased_at: float) -> None:
        if not calls:
            return
        connector = self._connectors.get(integration)
        deadline = leased_at + integration.time_limit.total_seconds()
        self._last_lease_ends = max(self._last_lease_ends, deadline + LEASE_MARGIN.total_seconds())
        for call in calls:
            self._threads.submit(self._send, connector, call, deadline)
            self._busy[integration.name] += 1

    def collect(self) -> list[tuple[str, Report]]:
        """The reports that have come in, each with its integration's name."""
        self._connectors.prune()
        self._news.clear()
        finished = [self._finished.get() for _ in range(self._finished.qsize())]
        self._busy.subtract(name for name, _ in finished)
        return finished

    def wait(self, seconds: float) -> None:
        self._news.wait(seconds)

    def close(self) -> None:
        self._threads.shutdown(wait=False)
        self._connectors.close()

    def _send(self, connector: Connector, row: OutboxMessage, deadline: float) -> None:
        started_at, start = timezone.now(), monotonic()
        call = Call(row.id, row.scope, row.request_id, row.correlation_id, row.body, deadline)
        outcome = _outcome(connector, call)
        duration = timedelta(seconds=monotonic() - start)
        self._finished.put(
            (row.integration, Report(row.id, row.holder, row.tries, outcome, started_at, duration))
        )
        self._news.set()
        self._on_finished()


def _outcome(connector: Connector, call: Call) -> Outcome:
    # After a stall the lease may have gone to another worker, so the call must not start.
    if call.seconds_left <= 0:
        return Unreachable("The worker did not get to the call in time.")
    try:
        return connector.send(call)
    except BaseException as error:
        # Neither its text nor a traceback, which may quote a secret.
        logger.error("Sending call %s raised %s.", call.id, type(error).__name__)
        return Unknown(f"Sending raised {type(error).__name__}.")
