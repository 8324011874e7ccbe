"""Lists that cost the same at any size: capped counts, paging by key, and a bound on every scan."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, ClassVar, Generic, NamedTuple

from django import forms
from django.core.exceptions import ValidationError
from django.db.models import Model, Q, QuerySet
from django.http import Http404, HttpRequest, QueryDict

from orchestrator.backoffice import links
from orchestrator.backoffice.forms import IdsField
from orchestrator.backoffice.pages import Context, Page, Row
from processes import census

PAGE = 50
WINDOW = 20_000  # The most rows that one page reads for a filter that has no index.


class Tab(NamedTuple):
    slug: str
    label: str
    narrow: Callable[[Any], QuerySet[Any]] = QuerySet.all
    indexed: bool = True  # Whether an index finds its rows of one scope.
    bulk: Mapping[str, str] = {}  # The labels of the actions on its rows, by slug.


class Filters(forms.Form):
    """Each filter is a parameter of the address."""

    scope = forms.CharField(widget=forms.HiddenInput)
    id = IdsField()

    def __init__(self, query: QueryDict, scopes: Sequence[str]) -> None:
        super().__init__(query, use_required_attribute=False)
        self.scopes = scopes
        for field in self.fields.values():
            field.required = False

    def indexed(self) -> Q:
        return Q()

    def sieve(self) -> Q:
        """The filters that no index serves."""
        return Q()

    def given(self, **lookups: str) -> Q:
        """For each field that has a value, that value under its look-up."""
        values = {lookup: self.cleaned_data[field] for field, lookup in lookups.items()}
        return Q(**{lookup: value for lookup, value in values.items() if value not in (None, "", [])})

    @property
    def in_use(self) -> bool:
        return any(field.value() for field in self)

    @property
    def implied(self) -> list[forms.BoundField]:
        """The filters that a link set, and that have no field to show them."""
        return [field for field in self.hidden_fields() if field.value()]


class Slice(NamedTuple):
    rows: list[Any]
    onward: object  # The key before which the next page begins, or None.
    unread: bool = False  # The window ended before the page was full.


def page_of(rows: QuerySet[Any], size: int) -> Slice:
    # The keys first: an index alone often has them, where for whole rows the planner would walk the table.
    keys = list(rows.order_by("-pk").values_list("pk", flat=True)[: size + 1])
    found = list(rows.filter(pk__in=keys[:size]).order_by("-pk"))
    return Slice(found, keys[size - 1] if len(keys) > size else None)


def before(request: HttpRequest, model: type[Model]) -> Q:
    with suppress(KeyError):
        try:
            return Q(pk__lt=model._meta.pk.to_python(request.GET["before"]))
        except ValidationError:
            raise Http404 from None
    return Q()


class Listing(Page, Generic[Row]):
    slug = "changelist"
    template = "list"
    table: ClassVar[str]
    tabs: ClassVar[Sequence[Tab]] = [Tab("", "All")]
    tab_parameter = "show"
    filters_class: ClassVar[type[Filters]] = Filters
    lead = ""
    empty = "Nothing here."

    def rows(self) -> QuerySet[Row]:
        rows: QuerySet[Row] = self.model._default_manager.all()
        return rows

    def prepare(self, rows: list[Row]) -> Sequence[object]:
        """What the table shows of a page of rows, with a fixed number of queries."""
        return rows

    @cached_property
    def filters(self) -> Filters:
        return self.filters_class(self.request.GET, self.scopes)

    @property
    def tab(self) -> Tab:
        slug = self.request.GET.get(self.tab_parameter)
        return next((tab for tab in self.tabs if tab.slug == slug), self.tabs[0])

    @property
    def scopes(self) -> list[str]:
        if asked := self.request.GET.get("scope"):
            return [asked] if asked in self.visitor.allowed else []
        return self.visitor.scopes

    def selection(self, tab: Tab | None = None) -> QuerySet[Row]:
        if not self.filters.is_valid():
            return self.rows().none()
        return self._indexed(tab or self.tab).filter(self.filters.sieve())

    def slice(self, start: Q, size: int = PAGE) -> Slice:
        rows = self.selection().filter(start)
        if (edge := self._edge(self.tab, start)) is None:
            return page_of(rows, size)
        found = page_of(rows.filter(pk__gte=edge), size)
        return found if found.onward else Slice(found.rows, edge, unread=True)

    def everything(self, size: int = 1000) -> Iterator[list[Row]]:
        found = self.slice(Q(), size)
        yield found.rows
        while found.onward:
            found = self.slice(Q(pk__lt=found.onward), size)
            yield found.rows

    def context(self) -> Context:
        found = self.slice(before(self.request, self.model))
        return {
            "rows": self.prepare(found.rows),
            "slice": found,
            "window": WINDOW,
            "table": f"backoffice/{self.table}.html",
            "tabs": [(tab, self._count(tab), self._address(tab)) for tab in self.tabs]
            if len(self.tabs) > 1
            else [],
        }

    @cached_property
    def bulk(self) -> list[tuple[str, str]]:
        return [(label, links.to(self.model, slug)) for slug, label in self.tab.bulk.items()]

    def _address(self, tab: Tab) -> str:
        query = self.request.GET.copy()
        query.pop("before", None)
        query[self.tab_parameter] = tab.slug
        return f"?{query.urlencode()}"

    def _indexed(self, tab: Tab) -> QuerySet[Row]:
        rows = tab.narrow(self.rows()).filter(self.filters.indexed(), self.filters.given(id="pk__in"))
        return rows.filter(scope__in=self.scopes)

    def _edge(self, tab: Tab, start: Q) -> object:
        """The last key of the window that a scan may read. None if there is no scan, or it reads all."""
        if not self.filters.is_valid() or (tab.indexed and not self.filters.sieve()):
            return None
        rows = self._indexed(tab) if tab.indexed else self.model._default_manager.all()
        edge = rows.filter(start).order_by("-pk").values_list("pk", flat=True)[WINDOW - 1 : WINDOW + 1]
        return edge[0] if len(edge) == 2 else None

    @cached_property
    def _is_scanning(self) -> bool:
        return self.tab.indexed and self._edge(self.tab, Q()) is not None

    def _count(self, tab: Tab) -> int | None:
        if self._is_scanning:  # One window is enough for a page.
            return None
        return census.capped(self.selection(tab)) if tab.indexed and self._edge(tab, Q()) is None else None
