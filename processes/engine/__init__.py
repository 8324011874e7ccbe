"""The flow interpreter and its readers. Pure Python: no Django, clock or network."""
