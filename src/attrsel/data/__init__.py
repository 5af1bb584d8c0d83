"""The dataset, its schema and its encoding as numbers."""
