"""Pieces of MyST Markdown."""

import json
import re


def format_fence(info_string: str, body: str) -> str:
    """Return `body` as a fenced block with `info_string`. The fence exceeds any inside it."""
    fence = "~" * max([3, *(len(run) + 1 for run in re.findall("~+", body))])
    return "\n".join(filter(None, [fence + info_string, body, fence]))


def format_directive(name: str, argument: str = "", body: str = "", **options: str) -> str:
    """Return the directive `name` with `argument`, `body` (both default "") and `options`.

    An option named by a Python keyword takes a trailing underscore, as in `class_`.
    """
    lines = [
        f":{key.rstrip('_')}: {json.dumps(value, ensure_ascii=False)}"
        for key, value in options.items()
    ]
    return format_fence(f"{{{name}}} {argument}", "\n".join([*lines, "", body]).rstrip())


def join_blocks(*blocks: str) -> str:
    """Return the nonempty `blocks`, separated by blank lines."""
    return "\n\n".join(filter(None, blocks))


def escape_markdown(text: str) -> str:
    """Return `text` with Markdown syntax escaped, except inside `code` spans."""
    return re.sub(r"(`[^`]+`)|[\\*_<$\[~|]", lambda match: match[1] or f"\\{match[0]}", text)
