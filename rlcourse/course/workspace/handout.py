"""handout.json: the metadata of an instructor's release, stored beside the notebook.

It holds the released notebooks, the visible checks of any private exercises, and the grader's
limits. Its presence disables worked solutions.

Format 2 added `limits`, `readable_names`, `filenames` and each exercise's `recording`. Format 1 is
read with the fields' defaults, and `rlcourse.checks.recorded.replay` migrates its exercises.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rlcourse.core.messages import Feedback
from rlcourse.core.storage import check_format_version

FILENAME, FORMAT = "handout.json", 2


@dataclass(frozen=True)
class Handout:
    assignment: str
    due: str
    solutions: bool  # whether worked solutions may be shown
    notebooks: Mapping[str, Any]  # by name
    exercises: Mapping[str, Any]  # each as `rlcourse.checks.recorded.record` gives it
    limits: Mapping[str, Any] = field(default_factory=dict)  # the grader's Allowance, if recorded
    readable_names: Sequence[str] = ()  # the last component of each `readable` path
    filenames: Sequence[str] = ()  # of the assignment's data and modules


def serialize_handout(
    assignment: str,
    due: str,
    notebooks: Mapping[str, Any],
    exercises: Mapping[str, Any],
    **optional_fields: Any,
) -> bytes:
    """Return the JSON of a Handout with these fields, and with `solutions` false.

    `due` is the due date as text. `notebooks` and `exercises` are keyed by name. `optional_fields`
    are `limits`, `readable_names` and `filenames`, which default to empty.
    """
    handout = Handout(assignment, due, False, notebooks, exercises, **optional_fields)
    return json.dumps({"format": FORMAT} | vars(handout)).encode()


def read_handout(directory: Path) -> Handout | None:
    """Return the handout in `directory`, or None. Raise Feedback if it is damaged or too new."""
    if not (path := directory / FILENAME).is_file():
        return None
    try:
        fields = json.loads(path.read_bytes())
        check_format_version(fields.pop("format"), FORMAT, path, Feedback)
        return Handout(**fields)
    except ValueError, TypeError, KeyError, AttributeError:
        raise Feedback(f"{path} is damaged. Take it again from your instructor's zip.") from None


def find_handouts(root: Path) -> Iterator[tuple[Path, Handout]]:
    """Yield each subdirectory of `root` that has a handout, with the handout, sorted by name."""
    for path in sorted(root.glob(f"*/{FILENAME}")):
        if handout := read_handout(path.parent):
            yield path.parent, handout
