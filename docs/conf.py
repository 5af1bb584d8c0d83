"""Sphinx's settings: sphinx-build docs site"""

import attrsel

project = "attrsel"
release = attrsel.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "numpydoc"]
exclude_patterns = ["examples"]
html_theme = "furo"
default_role = "code"
myst_heading_anchors = 3
autodoc_typehints = "none"  # The docstrings give the types.
numpydoc_show_class_members = False
