"""Waypost through its Python API. Importing this package sets Django up."""

import os

import django

from processes.engine.actors import Actor, Role

os.environ["DJANGO_SETTINGS_MODULE"] = "orchestrator.settings"
os.environ["WAYPOST_LOG_LEVEL"] = "error"  # Some steps and calls are meant to fail.
django.setup()

ACTOR = Actor("bench", "default", list(Role))
