"""Waypost through its Python API. Importing this package sets Django up."""

import os

import django

from processes.engine.actors import Actor, Role

os.environ["DJANGO_SETTINGS_MODULE"] = "orchestrator.settings"
django.setup()

ACTOR = Actor("bench", "default", list(Role))
