"""The few hot statements. Only this package knows PostgreSQL from SQLite."""

from importlib import import_module
from typing import cast

from django.db import connection

from processes.storage.interface import Storage

backend = cast(Storage, import_module(f"{__name__}.{connection.vendor}"))
