"""The faces: settings, HTTP API, back office, commands and the worker loop."""

__version__ = "0.1.0"
