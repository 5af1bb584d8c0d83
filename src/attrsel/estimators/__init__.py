"""The scikit-learn adapters, kept apart so that the command line need not import scikit-learn."""
