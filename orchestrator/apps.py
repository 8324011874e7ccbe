"""Django imports this before any app's models."""

import django_stubs_ext

django_stubs_ext.monkeypatch()  # Lets annotations such as ModelAdmin[Flow] run.
