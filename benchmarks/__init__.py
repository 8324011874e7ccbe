"""Waypost timed beside its peers. README.md has the method."""
