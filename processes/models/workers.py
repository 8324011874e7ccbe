"""Workers' heartbeats, by which the back office tells that one is alive."""

from datetime import datetime, timedelta
from typing import Self

from django.db import models

BEAT = timedelta(seconds=15)


class HeartbeatQuerySet(models.QuerySet["Heartbeat"]):
    def alive(self, now: datetime) -> Self:
        return self.filter(at__gt=now - 4 * BEAT)

    def beat(self, worker: str, now: datetime) -> None:
        if not self.filter(worker=worker).update(at=now):
            self.filter(at__lt=now - timedelta(days=1)).delete()
            self.create(worker=worker, at=now)


class Heartbeat(models.Model):
    worker = models.CharField(primary_key=True, max_length=255)
    at = models.DateTimeField()

    objects = HeartbeatQuerySet.as_manager()

    def __str__(self) -> str:
        return self.worker
