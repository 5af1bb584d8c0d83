"""Analyses of a finished selection: what each attribute, and each other subset, contributes."""
