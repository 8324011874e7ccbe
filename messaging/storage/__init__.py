"""The outbox's hot statements."""
