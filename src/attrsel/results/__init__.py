"""The typed results of the studies, and their output directory.

A result's DataFrames, JSON and report derive from its `summary`, the record behind `result.json`.
"""
