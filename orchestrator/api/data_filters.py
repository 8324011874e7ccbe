"""`data.<path>=text`: the value at the path is that text, or the number, flag or null that it spells."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import reduce
from operator import or_
from uuid import UUID

from django.db.models import Q

from messaging import codec
from messaging.refusals import Malformed
from processes import addresses, inputs
from processes.models import Request
from processes.sending import MAX_CONDITIONS
from processes.storage import backend


class DataFilter:
    def __init__(self, texts: Mapping[str, str]) -> None:
        if len(texts) > MAX_CONDITIONS:
            raise Malformed(f"A list takes at most {MAX_CONDITIONS} filters on the data.")
        self._wanted = {path: _readings(text) for path, text in texts.items()}

    def on(self, column: str) -> list[Q]:
        """Conditions that pass every match, and may pass a value that the database takes for equal."""
        return [
            reduce(or_, (backend.data_equals(column, inputs.path(path), value) for value in values))
            for path, values in self._wanted.items()
        ]

    def confirm(self, request_ids: Iterable[UUID]) -> set[UUID]:
        """Those of these requests that match exactly."""
        if not self._wanted:
            return set(request_ids)
        rows = Request.objects.filter(pk__in=set(request_ids)).values_list("id", "data")
        return {request_id for request_id, data in rows if self.holds(data)}

    def holds(self, data: codec.Data) -> bool:
        return all(
            any(addresses.same(addresses.value_at(data, path), value) for value in values)
            for path, values in self._wanted.items()
        )


def _readings(text: str) -> list[codec.Json]:
    with suppress(Malformed):
        value = codec.normalise(codec.parse(text.encode()))
        if not isinstance(value, dict | list):
            return [text, value]
    return [text]
