"""Model fields."""

import json
from typing import Any

from django.db import models
from django_fsm import FSMField, FSMFieldDescriptor

from messaging import codec


class _Encoder(json.JSONEncoder):
    def encode(self, o: codec.Json) -> str:
        return codec.canonical(o).decode()


class _Decoder(json.JSONDecoder):
    def decode(self, s: str, *_: Any) -> codec.Json:
        return codec.decode(s)


class ExactJSONField(models.JSONField):
    """A `JSONField` that keeps decimals exact."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.encoder, self.decoder = _Encoder, _Decoder

    def deconstruct(self) -> Any:
        name, path, args, options = super().deconstruct()
        del options["encoder"], options["decoder"]
        return name, path, args, options


class _Status(FSMFieldDescriptor):
    def __get__(self, instance: Any, cls: Any = None) -> Any:
        return (instance and instance.__dict__.get(self.field.name)) or super().__get__(instance, cls)


class StatusField(FSMField):
    """An `FSMField` that is cheap to read: django-fsm builds a `DeferredAttribute` for every read."""

    descriptor_class = _Status

    def get_state(self, instance: Any) -> Any:
        return vars(instance).get(self.name) or super().get_state(instance)

    def deconstruct(self) -> Any:
        name, _, args, options = super().deconstruct()
        return name, "django_fsm.FSMField", args, options
