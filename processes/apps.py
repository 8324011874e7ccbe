from django.apps import AppConfig
from django.db import connection
from django.db.models.signals import post_migrate


class ProcessesConfig(AppConfig):
    name = "processes"

    def ready(self) -> None:
        post_migrate.connect(_protect, sender=self)


def _protect(**_: object) -> None:
    """After every migration, because SQLite drops a table's triggers when it alters the table."""
    from processes.models import AuditEntry
    from processes.storage import backend

    if AuditEntry._meta.db_table in connection.introspection.table_names():
        backend.protect()
