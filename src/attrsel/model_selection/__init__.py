"""Cross-validation splits, and the decisions that each split learns from its training rows."""
