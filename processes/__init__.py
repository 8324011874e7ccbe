"""Flows, requests and the use cases that move them."""
