"""Shared infrastructure: exceptions, options, compilation, parallelism and files."""
