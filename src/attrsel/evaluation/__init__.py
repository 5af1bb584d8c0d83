"""Nested cross-validation: what is evaluated, how it is run and resumed, and what it returns."""
