"""The search strategies that the selectors share."""
