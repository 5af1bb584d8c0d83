"""The wording of results: `sections` builds a `Document`, which `text` and `html` render."""
