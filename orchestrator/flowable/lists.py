"""Flowable's paged lists."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from django.db.models import Model, Q, QuerySet

from messaging.codec import Data, normalise
from messaging.refusals import Malformed
from processes.inputs import MAX_BATCH

Row = TypeVar("Row", bound=Model)
Filter = Callable[[str], Q]

NONE = Q(pk__in=[])
_PAGING = ("start", "size", "sort", "order")


@dataclass(frozen=True)
class Listing(Generic[Row]):
    filters: Mapping[str, Filter]
    sorts: Mapping[str, str]  # From Flowable's name to a column. The first is the default.

    def page(
        self, rows: QuerySet[Row], parameters: Mapping[str, str], show: Callable[[Sequence[Row]], list[Data]]
    ) -> Data:
        rows = rows.filter(*(self._filter(*each) for each in parameters.items() if each[0] not in _PAGING))
        start = _count(parameters, "start", 0, 2**31 - 1)
        size = _count(parameters, "size", 10, 2**31 - 1)
        sort = _choice(parameters, "sort", list(self.sorts))
        order = _choice(parameters, "order", ["asc", "desc"])
        sign = "-" if order == "desc" else ""
        ordered = rows.order_by(sign + self.sorts[sort], f"{sign}pk")
        data = show(list(ordered[start : start + min(size, MAX_BATCH)]))
        total = len(data) if not start and len(data) < min(size, MAX_BATCH) else rows.count()
        return {"data": data, "total": total, "start": start, "sort": sort, "order": order, "size": len(data)}

    def _filter(self, name: str, value: str) -> Q:
        """To ignore a filter would answer with rows that the caller meant to leave out."""
        if name not in self.filters:
            raise Malformed(f"The filter `{name}` is not supported. These are: {', '.join(self.filters)}.")
        return self.filters[name](normalise(value))


def when_true(condition: Q) -> Filter:
    """As in Flowable, `false` switches such a filter off. It does not invert it."""

    def narrow(value: str) -> Q:
        if value.lower() not in ("true", "false"):
            raise Malformed("This filter is `true` or `false`.")
        return condition if value.lower() == "true" else Q()

    return narrow


# A token's scope does what Flowable's tenants do, so no row has one.
TENANT_FILTERS: Mapping[str, Filter] = {
    "tenantId": lambda value: NONE if value else Q(),
    "withoutTenantId": when_true(Q()),
}


def _count(parameters: Mapping[str, str], name: str, default: int, most: int) -> int:
    text = parameters.get(name, str(default))
    if not (text.isdecimal() and len(text) <= len(str(most)) and int(text) <= most):
        raise Malformed(f"`{name}` must be a whole number from 0 to {most}.")
    return int(text)


def _choice(parameters: Mapping[str, str], name: str, choices: Sequence[str]) -> str:
    if (chosen := parameters.get(name, choices[0])) not in choices:
        raise Malformed(f"Value for param '{name}' is not valid. Use one of: {', '.join(choices)}.")
    return chosen
