"""Lists that cost the same at any size: capped counts, paging by key, and a bound on every scan."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, ClassVar, Generic, NamedTuple

from django import forms
from django.core.exceptions import ValidationError
from django.db.models import Model, Q, QuerySet
from django.db.models.functions import Coalesce
from django.http import Http404, HttpRequest, QueryDict

from orchestrator.backoffice import links
from orchestrator.backoffice.forms import IdsField
from orchestrator.backoffice.pages import Context, Page, Row
from processes.insight import census

PAGE = 50
WINDOW = 20_000  # The most rows that one page reads for a filter that has no index.


class Tab(NamedTuple):
    slug: str
    label: str
    narrow: Callable[[Any], QuerySet[Any]] = QuerySet.all
    indexed: bool = True  # Whether an index finds its rows of one scope.
    bulk: Mapping[str, str] = {}  # The labels of the actions on its rows, by slug.
    index_order: Sequence[str] | None = (
        None  # Set if its index does not give the rows in the order of their keys.
    )


ALL = Tab("", "All")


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


def page_of(rows: QuerySet[Any], size: int, *, sort: bool = False) -> Slice:
    """With `sort`, the order is one that no index has, so the database does not walk the table by key."""
    order = Coalesce("pk", "pk").desc() if sort else "-pk"
    # The keys first: an index alone often has them, where for whole rows the planner would walk the table.
    keys = list(rows.order_by(order).values_list("pk", flat=True)[: size + 1])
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
    tabs: ClassVar[Sequence[Tab]] = [ALL]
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
            return page_of(rows, size, sort=self.index_order(self.tab) is not None)
        found = page_of(rows.filter(pk__gte=edge), size)
        return found if found.onward else Slice(found.rows, edge, unread=True)

    def everything(self, size: int = 1000) -> Iterator[list[Row]]:
        found = self.slice(Q(), size)
        yield found.rows
        while found.onward:
            found = self.slice(Q(pk__lt=found.onward), size)
            yield found.rows

    def index_order(self, tab: Tab) -> Sequence[str] | None:
        return tab.index_order

    def is_sifted(self, tab: Tab) -> bool:
        """Whether the tab's rows are too many to sort, so that a page picks them from a window."""
        return self.index_order(tab) is not None and bool(
            self._along_index(tab).values("pk")[WINDOW : WINDOW + 1]
        )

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

    def _narrowed(self, tab: Tab) -> QuerySet[Row]:
        return tab.narrow(self.rows()).filter(self.filters.indexed(), self.filters.given(id="pk__in"))

    def _indexed(self, tab: Tab) -> QuerySet[Row]:
        return self._narrowed(tab).filter(scope__in=self.scopes)

    def _along_index(self, tab: Tab) -> QuerySet[Row]:
        return census.along_index(self._narrowed(tab), self.scopes, *self.index_order(tab) or ())

    def _scanned(self, tab: Tab) -> QuerySet[Row] | None:
        """The rows that are read one by one to find the tab's, if there are such."""
        if not tab.indexed:
            table: QuerySet[Row] = self.model._default_manager.all()
            return table
        if self.is_sifted(tab):
            return self._indexed(ALL)
        return self._indexed(tab) if self.filters.sieve() and self.index_order(tab) is None else None

    def _edge(self, tab: Tab, start: Q) -> object:
        """The last key of the window that a scan may read. None if there is no scan, or it reads all."""
        if not self.filters.is_valid() or (rows := self._scanned(tab)) is None:
            return None
        edge = rows.filter(start).order_by("-pk").values_list("pk", flat=True)[WINDOW - 1 : WINDOW + 1]
        return edge[0] if len(edge) == 2 else None

    @cached_property
    def _is_scanning(self) -> bool:
        return self.tab.indexed and self._edge(self.tab, Q()) is not None

    def _count(self, tab: Tab) -> int | None:
        # One window is enough for a page.
        if self._is_scanning or not tab.indexed or (tab != self.tab and self._edge(tab, Q()) is not None):
            return None
        if self.filters.is_valid() and self.index_order(tab) is not None:
            return self._along_index(tab).filter(self.filters.sieve()).values("pk")[: census.CAP + 1].count()
        return census.capped(self.selection(tab))
