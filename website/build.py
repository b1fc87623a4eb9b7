"""Write every page as MyST Markdown in a temporary directory, and run Sphinx on it."""

import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from website import SiteError, api, guides, lessons
from website.execution import load_executed_notebook
from website.links import get_page_path, rewrite_links


def build_site(root: Path, output_directory: Path, cache_directory: Path) -> None:
    """Build the site of the course at `root`, replacing `output_directory`.

    `cache_directory` stores the lessons' outputs. Any Sphinx warning raises SiteError.
    """
    with tempfile.TemporaryDirectory() as temporary_directory:
        pages, html = Path(temporary_directory, "pages"), Path(temporary_directory, "html")
        for name, content in _generate_files(root, cache_directory).items():
            (pages / name).parent.mkdir(parents=True, exist_ok=True)
            (pages / name).write_bytes(content.encode() if isinstance(content, str) else content)
        options = [
            "--quiet",
            "--fail-on-warning",
            "--doctree-dir",
            Path(temporary_directory, "doctrees"),
        ]
        options += ["--conf-dir", Path(__file__).parent]
        sphinx = subprocess.run(
            [sys.executable, "-X", "utf8", "-m", "sphinx", *map(str, options), pages, html],
            capture_output=True,
            encoding="utf-8",
        )
        if sphinx.returncode:
            errors = sphinx.stderr.replace(f"{pages.resolve()}{os.sep}", "")
            raise SiteError(f"The site was not built:\n{errors}")
        shutil.rmtree(output_directory, ignore_errors=True)
        shutil.copytree(html, output_directory)


def _generate_files(root: Path, cache_directory: Path) -> dict[str, str | bytes]:
    sources = sorted(root.glob("solutions/*/*.md"))
    if not sources:
        raise SiteError(f"{root} has no solutions/*/*.md; build from the repository's root.")
    with ThreadPoolExecutor(os.process_cpu_count()) as pool:
        notebooks = list(
            pool.map(lambda source: load_executed_notebook(source, cache_directory), sources)
        )

    files: dict[str, str | bytes] = {}
    for source, notebook in zip(sources, notebooks, strict=True):
        page = get_page_path(source.relative_to(root))
        text, attachments = lessons.render_page(source, notebook, root)
        files[page.as_posix()] = rewrite_links(text, source, root)
        files |= {(page.parent / name).as_posix(): data for name, data in attachments.items()}
    for image_path in root.glob("docs/pictures/*"):
        files[image_path.relative_to(root).as_posix()] = image_path.read_bytes()
    return files | guides.render_pages(root, sources) | api.render_pages()
