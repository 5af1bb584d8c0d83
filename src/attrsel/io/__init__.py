"""Reading and writing tables: one format a file, and types inferred from text."""
