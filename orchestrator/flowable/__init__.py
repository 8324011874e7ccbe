"""Flowable's REST dialect, so that its workers and clients run unchanged."""
