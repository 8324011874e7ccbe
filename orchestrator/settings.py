"""Settings, all read from the environment."""

from pathlib import Path

import django_stubs_ext
import environ

django_stubs_ext.monkeypatch()
env = environ.Env()

WAYPOST_HOME = Path(env.str("WAYPOST_HOME", "~/.waypost")).expanduser()
WORKER_ENABLED = env.bool("WORKER_ENABLED", True)
INSTALLED_APPS = ["django.contrib.contenttypes", "django.contrib.auth", "messaging", "processes"]
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"

DATABASES = {"default": env.db("DATABASE_URL", f"sqlite:///{WAYPOST_HOME / 'waypost.sqlite3'}")}
DATABASES["default"]["CONN_MAX_AGE"] = None
if "sqlite" in DATABASES["default"]["ENGINE"]:
    DATABASES["default"]["OPTIONS"] = {"transaction_mode": "IMMEDIATE", "timeout": 30}
