"""Sphinx's settings. The source is the repository itself, so a link means the same in both."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))

project = "minipinn"
extensions = [
    "myst_nb",
    "sphinx.ext.autodoc",
    "sphinx.ext.linkcode",
    "sphinx.ext.mathjax",
    "sphinx-mathjax-offline",  # MathJax and its fonts, so that no page asks the network for them
    # Ours, in this folder:
    "navigation",
    "api_pages",
    "source_pages",
]

root_doc = "README"
include_patterns = ["README.md", "docs/*.md", "docs/api/*", "tutorials/*.md", "tutorials/*.ipynb"]
exclude_patterns = [".*", "**/.*", "docs/_build"]

nb_execution_mode = "off"  # the lessons hold their outputs, and CI runs them separately
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 4
highlight_language = "text"
smartquotes = False  # u'' is a derivative

autodoc_typehints = "none"  # they name internal aliases, and the text says what is accepted
autodoc_member_order = "bysource"
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = "minipinn"
html_static_path = ["static"]
html_css_files = ["book.css"]
html_sourcelink_suffix = ""  # so that the button above a lesson gives its notebook
html_show_search_summary = False  # a browser lets no script read the pages of a local folder
html_show_copyright = False
html_use_index = html_domain_indices = False
