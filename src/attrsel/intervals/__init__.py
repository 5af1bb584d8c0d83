"""Prediction intervals, expected values and totals of a numeric target (docs/intervals.md).

`calibrate_intervals` fits an `ErrorModel` to held-out errors. It builds a `Forecast` for new rows.
"""
