"""The addresses of pages."""

from django.db.models import Model
from django.urls import reverse
from django.utils.http import urlencode


def to_row(row: Model, slug: str = "change", **query: object) -> str:
    return to(type(row), slug, row.pk, **query)


def to(model: type[Model], slug: str = "changelist", *args: object, **query: object) -> str:
    path = reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_{slug}", args=args)
    given = {name: str(value) for name, value in query.items() if value not in (None, "")}
    return f"{path}?{urlencode(given)}" if given else path
