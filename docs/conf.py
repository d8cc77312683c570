"""Sphinx's settings. `./build.sh docs` renders the manual."""

project = "ms_ops"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_title = "ms_ops"
html_show_copyright = False
# Blocks that name no language hold formulas and lists.
highlight_language = "text"
myst_heading_anchors = 3
autodoc_default_options = {"members": True, "exclude-members": "construct, extend_repr"}
autodoc_typehints = "none"
# The sections that MindSpore's own docstrings have.
napoleon_custom_sections = ["Supported Platforms"]
