"""The faces: settings, HTTP API, back office, commands and the worker loop."""
