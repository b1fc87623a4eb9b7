"""`python -m website`, in the repository's root, writes the site to _site/."""

import sys
from pathlib import Path

from website import SiteError
from website.build import build_site

if __name__ == "__main__":
    root = Path.cwd()
    try:
        build_site(root, root / "_site", cache_directory=root / ".site-cache")
    except SiteError as error:
        sys.exit(str(error))
    print(f"The site is ready: {(root / '_site' / 'index.html').as_uri()}")
