"""Sphinx's settings."""

from importlib.resources import files

MATHJAX = files("mathjax") / "static" / "mathjax"

project = html_title = "rlcourse"
extensions = [
    "myst_parser",
    "sphinx_copybutton",
    "website.fold",
    "website.punctuation",
    "website.search",
]

myst_enable_extensions = ["dollarmath"]
myst_dmath_double_inline = True
myst_heading_anchors = 3
smartquotes = False

# This one file holds all of MathJax, glyphs included. Its menu would ask for others.
mathjax_path = "tex-svg-full.js"
mathjax3_config = {
    "options": {"enableMenu": False},
    "svg": {"fontCache": "global"},
    "tex": {"packages": {"[-]": ["noundefined"]}},  # so that an unknown command is an error
}

add_module_names = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_static_path = ["static", str(MATHJAX / "es5" / mathjax_path), str(MATHJAX / "LICENSE")]
html_css_files = ["course.css"]
html_js_files = ["overflow.js"]
templates_path = ["templates"]
html_copy_source = html_show_copyright = html_use_index = html_domain_indices = False
html_theme_options = {
    "light_css_variables": {"color-brand-primary": "#0063a0", "color-brand-content": "#0063a0"},
    "dark_css_variables": {"color-brand-primary": "#56b4e9", "color-brand-content": "#56b4e9"},
}
