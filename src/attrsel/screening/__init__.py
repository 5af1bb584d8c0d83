"""Exclude columns on proof, and ask about the rest. docs/screening.md states the design."""
