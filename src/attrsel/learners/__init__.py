"""Learners, which fit a predictor to the selected attributes."""
