"""Collect a cell's output, as plain text and PNG images only."""

import base64
import io
import sys
from collections.abc import Callable
from typing import Any

from rlcourse.checks.probe import TooMuchOutput

MAX_TEXT_LENGTH, MAX_IMAGE_LENGTH = 20_000, 2_000_000  # characters of each that a cell keeps


class Outputs:
    """The output of the cell `filename`. More than `limit` characters raise TooMuchOutput."""

    def __init__(self, limit: float, filename: str) -> None:
        self.items: list[list[str]] = []
        self.has_own_stderr = False
        self._remaining_output, self._filename = limit, filename
        self._remaining_text, self._remaining_image_data = MAX_TEXT_LENGTH, MAX_IMAGE_LENGTH

    def add(self, kind: str, text: str) -> None:
        """Append `text` as an output of `kind`: "stdout", "stderr" or "text"."""
        self._remaining_output -= len(text)
        if self._remaining_output < 0:
            raise TooMuchOutput
        if self._remaining_text <= 0 or not text:
            return
        self._remaining_text -= len(text)
        if self._remaining_text <= 0:
            text = text[: len(text) + self._remaining_text] + "\n[The rest is not shown.]\n"
        if kind != "text" and self.items and self.items[-1][0] == kind:
            self.items[-1][1] += text
        else:
            self.items.append([kind, text])

    def add_png(self, image: bytes | str) -> None:
        """Append `image`, given as bytes or Base64, if it fits in MAX_IMAGE_LENGTH."""
        encoded = image if isinstance(image, str) else base64.b64encode(image).decode()
        self._remaining_image_data -= len(encoded)
        if self._remaining_image_data >= 0:
            self.items.append(["png", encoded])

    def add_data(self, data: dict[str, Any]) -> None:
        """Append the PNG image, or else the plain text, of the MIME bundle `data`."""
        if "image/png" in data:
            self.add_png(data["image/png"])
        else:
            self.add("text", str(data.get("text/plain", "")))

    def stream(self, kind: str) -> _Stream:
        """Return a text stream that appends outputs of `kind`."""
        return _Stream(lambda text: self._write(kind, text))

    def _write(self, kind: str, text: str) -> None:
        if kind == "stderr" and text and not self.has_own_stderr:
            frame: Any = sys._getframe()
            while frame and frame.f_globals.get("__name__") not in ("__main__", "warnings"):
                frame = frame.f_back
            self.has_own_stderr = bool(frame) and frame.f_code.co_filename == self._filename
        self.add(kind, text)


class _Stream(io.TextIOBase):
    encoding = "utf-8"

    def __init__(self, write: Callable[[str], None]) -> None:
        self._write = write

    def write(self, text: str) -> int:
        if not isinstance(text, str):
            raise TypeError(f"write() argument must be str, not {type(text).__name__}")
        self._write(text)
        return len(text)
