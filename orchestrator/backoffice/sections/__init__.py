"""The pages of each model, one module for each."""
