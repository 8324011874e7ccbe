"""django-viewflow, whose flows must live in an installed app."""
