"""Reproductions of the two papers' experiments, with their methods unchanged."""
