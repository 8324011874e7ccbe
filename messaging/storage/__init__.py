"""The outbox's hot statements. In `messaging`, only this package knows PostgreSQL from SQLite."""

from importlib import import_module
from typing import cast

from django.db import connection

from messaging.storage.interface import Storage

backend = cast(Storage, import_module(f"{__name__}.{connection.vendor}"))
