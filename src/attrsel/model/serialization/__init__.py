"""`model.attrsel`: a zip archive of `model.json` and NumPy arrays, with no pickle.

`schema` declares the keys, and `conversion` maps them to and from the runtime classes. To change
the schema, increment `FORMAT_VERSION` and add a migration to `archive`.
"""
