"""Timer start events, in the scopes where they are switched on."""

from django.db import models

from processes.models.flows import Flow


class TimerStart(models.Model):
    """It has no `flow` while no published version has this start event, and then only keeps the switch on."""

    scope = models.CharField(max_length=255)
    key = models.CharField(max_length=255)
    node = models.CharField(max_length=255)
    owner = models.CharField(max_length=255, help_text="Who switched it on, and owns the requests.")
    flow = models.ForeignKey(Flow, models.CASCADE, null=True, related_name="timer_starts")
    timer = models.TextField(default="", help_text="As the flow writes it.")
    due_at = models.DateTimeField(null=True, db_index=True)
    fired = models.BigIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(name="timer_starts_once", fields=["key", "scope", "node"])]

    def __str__(self) -> str:
        return f"{self.key} {self.node}"
