"""Normalize titles, IDs and names, so that different spellings compare equal."""

import re
import unicodedata


def normalize_title(title: str) -> str:
    """Return the words of `title` in lower case, separated by single spaces."""
    return " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFC", title).casefold()))


def normalize_id(handle: str) -> str:
    """Return the ID or login `handle` without case, leading zeros or spreadsheet quoting."""
    handle = unicodedata.normalize("NFC", handle).casefold().strip()
    handle = handle.removeprefix("'").removeprefix("#")  # Brightspace starts each ID with #
    number = re.fullmatch(r'(?:=")?0*(\d+)(?:[.,]0+)?"?', handle)
    return number[1] if number else handle


def build_name_key(name: str) -> str:
    """Return a key for `name` that ignores case, punctuation and word order."""
    return " ".join(sorted(normalize_title(name).split()))


def compact_name(name: str) -> str:
    """Return `name` without the spaces and punctuation that an LMS drops from a filename."""
    return normalize_title(name).replace(" ", "")


def list_canvas_spellings(name: str) -> set[str]:
    """Return each rotation of the words of `name`, concatenated as in a Canvas filename."""
    words = normalize_title(name).split()
    return {"".join(words[index:] + words[:index]) for index in range(len(words))}


def is_canvas_spelling(filename_part: str, name: str) -> bool:
    """Return whether Canvas would write `name` as `filename_part`.

    Accents are ignored. So are the letters that `name` has lost to another encoding.
    """
    written = compact_name(filename_part)
    if re.search("[\udc80-\udcff]", name):
        written = written.encode("ascii", "ignore").decode()
    return bool(written) and _strip_accents(written) in map(
        _strip_accents, list_canvas_spellings(name)
    )


def list_name_orders(name: str) -> list[str]:
    """Return `name` and, if it is written "Ruiz, Ana", also "Ana Ruiz" and "Ruiz Ana"."""
    parts = [part.strip() for part in name.split(",")]
    return [name, " ".join(reversed(parts)), " ".join(parts)]


def _strip_accents(text: str) -> str:
    if text.isascii():
        return text
    return "".join(c for c in unicodedata.normalize("NFD", text) if not unicodedata.combining(c))
