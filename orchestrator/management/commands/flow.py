from argparse import ArgumentParser
from importlib import import_module
from typing import Any

from django.core.management import BaseCommand, CommandError

from messaging.refusals import Refusal

# Each is a module in orchestrator/flow_commands, with `add_arguments(parser)` and `run(options, say)`.
# Its docstring is its help, and `run` gives the exit status.
VERBS = ["check", "test", "draw", "diff", "publish", "migrate", "list", "retire", "schedule"]


class Command(BaseCommand):
    help = "Check, test, compare, publish and retire flows, and move their requests."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        for name in VERBS:
            module = import_module(f"orchestrator.flow_commands.{name}")
            verb = verbs.add_parser(name, help=module.__doc__, description=module.__doc__)
            verb.set_defaults(run=module.run)
            module.add_arguments(verb)

    def handle(self, **options: Any) -> None:
        try:
            status = options["run"](options, self.stdout.write)
        except Refusal as refusal:
            raise CommandError(refusal.message) from None
        if status:
            raise SystemExit(status)
