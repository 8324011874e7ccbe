import os
import secrets
import sys
from argparse import ArgumentParser
from typing import Any

from django.core.exceptions import ValidationError
from django.core.management import BaseCommand, CommandError

from orchestrator.backoffice import accounts
from orchestrator.backoffice.models import names


class Command(BaseCommand):
    help = "Make a login for the back office."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_subparsers(dest="verb", required=True).add_parser(
            "add", help="its password is WAYPOST_PASSWORD, or else a new one that is printed once"
        )
        add.add_argument("name")
        several: dict[str, Any] = {"type": names, "action": "extend", "metavar": "A,B"}
        add.add_argument("--group", required=True, help=", ".join(accounts.GROUPS), **several)
        add.add_argument("--scope", help="the business scopes; default: default", **several)
        add.add_argument("--roles", help="the roles that flows name, such as manager", **several)
        add.add_argument(
            "--password-stdin", action="store_true", help="read the password from standard input"
        )

    def handle(self, **options: Any) -> str:
        given = (
            sys.stdin.readline().rstrip("\r\n")
            if options["password_stdin"]
            else os.getenv("WAYPOST_PASSWORD") or None
        )
        password = secrets.token_hex(10) if given is None else given
        access = {
            "groups": options["group"],
            "scopes": options["scope"] or ["default"],
            "roles": options["roles"] or [],
        }
        try:
            user = accounts.add_user(options["name"], password=password, **access)
        except ValidationError as error:
            raise CommandError(" ".join(error.messages)) from None
        return f"Added {user}." + (f"\nPassword: {password}" if given is None else "")
