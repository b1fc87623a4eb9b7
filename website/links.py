"""Map source paths to site pages, and rewrite links accordingly."""

import os
import re
from pathlib import Path

LINK = re.compile(r"(?<=\]\()[^)#:\s]+\.(?:md|ipynb)(?=[)#])")
HREF = re.compile(r'(?<=<a href=")[^"#:]+\.(?:md|ipynb)(?=["#])')  # in a cell's output


def get_page_path(source: Path) -> Path:
    """Return the site path for `source`, both relative. A lesson's editions share one page."""
    match source.parts:
        case ("README.md",):
            return Path("index.md")
        case ("solutions" | "notebooks", directory, name):
            return Path("lessons", directory, name).with_suffix(".md")
        case ("docs", name):
            return Path("guides", name)
    return source


def rewrite_links(text: str, source: Path, root: Path) -> str:
    """Return `text`, the content of `source` under `root`, with its links pointing at pages."""
    page_directory = get_page_path(source.relative_to(root)).parent

    def resolve_link(link: re.Match[str]) -> str:
        target = Path(os.path.relpath(source.parent / link[0], root))
        return Path(os.path.relpath(get_page_path(target), page_directory)).as_posix()

    text = HREF.sub(lambda link: resolve_link(link).removesuffix(".md") + ".html", text)
    return LINK.sub(resolve_link, text)
