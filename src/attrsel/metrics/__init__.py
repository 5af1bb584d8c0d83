"""Metrics and losses of held-out predictions.

scikit-learn has most of them, and the tests compare with it. Importing its metrics takes 0.5 s,
as long as a whole study of a small table, so the command line avoids them.
"""
