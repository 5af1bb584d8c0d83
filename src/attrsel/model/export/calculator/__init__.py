"""The Excel calculator. `workbook` assembles it, and `expressions` also computes each formula."""
