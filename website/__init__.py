"""The course as a static site, made from the lessons, the guides and the docstrings."""


class SiteError(Exception):
    """The message names the source at fault."""
