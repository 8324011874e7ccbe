"""The verbs of the `flow` command, and what they share."""

import os
import pwd
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from processes.engine.actors import Actor, Role

Options = Mapping[str, Any]
Say = Callable[[str], object]


def at_terminal(scope: str = "default") -> Actor:
    """Whoever can run a command can reach the database, so has every role. The audit names the login."""
    login = str(os.getuid())
    with suppress(KeyError):
        login = pwd.getpwuid(os.getuid()).pw_name
    return Actor(f"cli:{login}", scope, tuple(Role))


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
