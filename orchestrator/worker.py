"""The worker: does whatever is due, and sleeps until more is."""

import logging
import os
import socket
import threading
from contextlib import closing, suppress
from datetime import UTC, datetime

from django.db import Error, connection
from django.utils import timezone

from messaging.relay import Relay
from orchestrator.refusal_rules import compile_rule
from processes import work
from processes.models import Heartbeat
from processes.models.workers import BEAT
from processes.storage import backend

logger = logging.getLogger(__name__)

SWEEP_SECONDS = 5.0  # How long work can lie unseen if its wake-up is lost.
_SHORTEST_SLEEP = 0.02  # For work that is due, but that another worker holds.
_PAUSE_AFTER_ERROR = 1.0


class Worker:
    def __init__(self) -> None:
        self._name = f"{socket.gethostname()}:{os.getpid()}"
        self._beaten = datetime.min.replace(tzinfo=UTC)
        self._woken, self._stopping = threading.Event(), threading.Event()
        self._relay = Relay(compile_rule, on_finished=self._woken.set)

    def run(self) -> None:
        """Work until `stop` is called. The batch and the calls under way are finished first."""
        threading.Thread(target=self._listen, name="listener", daemon=True).start()
        while not self._stopping.is_set():
            try:
                self._turn()
            except Exception:
                logger.exception("The worker's round failed. It will try again")
                connection.close()
                self._stopping.wait(_PAUSE_AFTER_ERROR)
        with suppress(Error):  # Leases and heartbeats expire by themselves.
            self._relay.close()
            Heartbeat.objects.filter(worker=self._name).delete()

    def stop(self) -> None:
        self._stopping.set()
        self._woken.set()

    def _turn(self) -> None:
        self._woken.clear()
        if (now := timezone.now()) - self._beaten >= BEAT:
            Heartbeat.objects.beat(self._name, now)
            self._beaten = now
        if not work.run_round() + self._relay.pump():
            self._woken.wait(self._idle_seconds())

    def _idle_seconds(self) -> float:
        now = timezone.now()
        due = [(at - now).total_seconds() for at in (work.next_due(), self._relay.next_due()) if at]
        return max(min([SWEEP_SECONDS, *due]), _SHORTEST_SLEEP)

    def _listen(self) -> None:
        while not self._stopping.is_set():
            with suppress(Error), closing(connection):
                for rang in backend.rings(timeout=1):
                    if self._stopping.is_set():
                        return
                    if rang:
                        self._woken.set()
            self._stopping.wait(_PAUSE_AFTER_ERROR)
