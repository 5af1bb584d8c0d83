"""The fitted model: prediction, explanation and serialization."""
