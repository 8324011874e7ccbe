from typing import Any

from django.core.management import BaseCommand

from orchestrator.flow_commands import at_terminal, counted


class Command(BaseCommand):
    help = "Make a restored database safe to start, so that no call is sent twice. Run it before any worker."
    requires_system_checks = []

    def handle(self, **options: Any) -> str:
        from processes import restoring

        doubtful = counted(restoring.distrust_calls(at_terminal()), "call")
        return (
            f"Every integration is paused. To be reconciled in the back office: {doubtful}.\n"
            "`waypost integration resume NAME` sends again."
        )
