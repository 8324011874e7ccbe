"""Flowable's process API, as a translation onto the use cases."""
