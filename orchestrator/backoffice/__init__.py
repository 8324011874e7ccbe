"""The back office: the Django admin, with pages and a theme of its own."""
