"""Builders that turn the summary of a study into a `Document`."""
