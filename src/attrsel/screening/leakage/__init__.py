"""Columns that were computed from the target, or may be known only after it."""
