"""Plot functions: `plot_*(result, ax=None)` takes a result or its dict, and returns `ax`."""
