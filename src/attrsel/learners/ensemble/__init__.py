"""The default model: a blend of the networks, the formula and randomised trees."""
