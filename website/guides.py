"""The guides, and the front page, which is the README with the site's contents."""

from pathlib import Path

from website.links import get_page_path, rewrite_links
from website.markup import format_directive, join_blocks


def render_pages(root: Path, lessons: list[Path]) -> dict[str, str]:
    """Return the guides and front page of the course at `root`, as Markdown by path.

    `lessons` lists the lesson sources, for the table of contents.
    """

    def get_page_name(source: Path) -> str:
        return get_page_path(source.relative_to(root)).as_posix()

    def read_page(source: Path) -> str:
        return rewrite_links(source.read_text(encoding="utf-8"), source, root)

    def render_toctree(caption: str, names: list[str], **options: str) -> str:
        return format_directive(
            "toctree", "", "\n".join(names), caption=caption, maxdepth="1", **options
        )

    readme = read_page(root / "README.md")
    guides = {get_page_name(source): read_page(source) for source in sorted(root.glob("docs/*.md"))}
    # In the order of the README's last mention of each, which is its table of the manual.
    order = sorted(guides, key=lambda guide: readme.rfind(guide) % len(readme))
    title, introduction, *rest = readme.split("\n\n")
    front_page = join_blocks(
        title,
        introduction,
        render_toctree("Lessons", list(map(get_page_name, lessons)), class_="lessons"),
        *rest,
        render_toctree("Guides", order, hidden=""),
        render_toctree("Reference", ["api/index.md"], hidden=""),
    )
    return guides | {"index.md": front_page}
