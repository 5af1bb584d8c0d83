"""From a table and options to the arrays that a study runs on; `table` has the steps in order."""
