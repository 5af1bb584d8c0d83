"""Parsing of cells: inference gives each column a `ColumnFormat`, and one function applies it."""
