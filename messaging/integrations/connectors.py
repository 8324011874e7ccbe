"""From an integration's row to the object that makes its calls."""

from functools import lru_cache

from django.conf import settings
from django.core.exceptions import ValidationError

from messaging.integrations import connections, secrets
from messaging.integrations.answers import Compiler, storable
from messaging.integrations.http import HttpConnector
from messaging.integrations.interface import Call, Connector, Outcome, Undeliverable
from messaging.integrations.python import PythonConnector
from messaging.models import Integration


class Connectors:
    def __init__(self, refused_when: Compiler) -> None:
        self._compile = lru_cache(refused_when)
        self._load = lru_cache(maxsize=None)(PythonConnector)
        self._pool = connections.Pool()

    def get(self, integration: Integration) -> Connector:
        try:
            return self._build(integration)
        except ValidationError as error:
            return _Broken(" ".join(error.messages))
        except Exception as error:
            why = f"The integration cannot be set up. {type(error).__name__}: {error}"
            return _Broken(secrets.Redactor(secrets.every())(storable(why)))

    def prune(self) -> None:
        self._pool.prune(connections.MAX_IDLE_SECONDS)

    def close(self) -> None:
        self._pool.prune(0)

    def _build(self, integration: Integration) -> Connector:
        if integration.url:
            refused_when = self._compile(integration.refused_when) if integration.refused_when else None
            return HttpConnector(integration, refused_when, self._pool)
        if path := settings.WAYPOST_INTEGRATIONS.get(integration.name):
            return self._load(path)
        return _Broken(f"The worker's WAYPOST_INTEGRATIONS does not name {integration.name}.")


class _Broken(Connector):
    def __init__(self, why: str) -> None:
        self._why = why

    def send(self, call: Call) -> Outcome:
        return Undeliverable(self._why)
