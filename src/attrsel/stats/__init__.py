"""Confidence intervals of scores, significance tests and measures of association."""
