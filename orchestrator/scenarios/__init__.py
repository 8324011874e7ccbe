"""Scenarios: tests that a flow's author writes in YAML, and that run through the real use cases."""
