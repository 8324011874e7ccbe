"""One module for each resource: its bodies, its answers and its endpoints."""
