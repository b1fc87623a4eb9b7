"""Parse the file names in a download from Canvas, Moodle, Blackboard or Brightspace."""

import datetime as dt
import math
import re
import statistics
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from autograder.config.deadline import parse_lms_time
from autograder.submissions.archives import Item
from autograder.submissions.receipt import Receipt
from autograder.submissions.upload import (
    NO_OWNER_REASON,
    Download,
    Upload,
    build_student_id,
    format_attempt_time,
)

# The first match counts, since what follows it is a name that the student chose.
CANVAS = re.compile(
    r"(?P<name>[^/]*?)(?P<late>_?LATE)?_(?P<id>\d+|(?<=anon_)[A-Za-z\d]{5})_"
    r"(?:(?P<file>\d+)_|(?=(?:text|link)\.html$))(?P<rest>[^/]+)"
)
# What follows the first match if the name itself ends in a number, as the group Team_1 does.
CANVAS_SHIFTED = re.compile(r"(?:(?P<file>[1-9]\d*)_|(?=(?:text|link)\.html$))(?P<rest>.+)")
MAX_GROUP_NUMBER = 99
MOODLE = re.compile(  # the default group has no ID
    r"(?P<name>[^/]*?)(?:_(?P<id>\d+))?_assignsubmission_(?P<kind>file|onlinetext)(?:_?/|_)"
    r"(?P<rest>.*)",
    re.S,
)
MAX_DOWNLOAD_DURATION = dt.timedelta(minutes=10)
BLACKBOARD = re.compile(
    r"(?P<start>[^/]+?)_[^_/]+_(?P<time>\d{4}(?:-\d\d){5})(?:_(?P<rest>[^/]+)|\.txt)"
)
BLACKBOARD_NAME_LINE = re.compile(r"[^:\n]*: *(.*) \((.+)\)\s*\n")  # "Name: Jane Doe (jdoe)"
BRIGHTSPACE = re.compile(
    r"(?P<label>(?P<id>\d+)-\d+ - (?P<name>[^/]+?) ?- "
    r"(?P<date>(?:(?! - )[^/]){3,30}?\d{4}|\d{4}-\d\d-\d\d),?\s"
    r"(?P<hour>\d\d?)[:_.h]?(?P<minute>\d\d)\s?(?P<half>[AaPp]\.?[Mm]\.?)?)(?:/| - )(?P<rest>.+)"
)
BRIGHTSPACE_INDEX = "index.html"  # the students' comments on their attempts

Matches = list[tuple[Item, re.Match[str]]]


class CanvasName(NamedTuple):
    """One parse of a Canvas filename."""

    name: str
    user_id: str
    attachment_id: int
    filename: str
    is_late: bool
    alternative_id: str = ""


def parse_lms_download(items: Sequence[Item], canvas_ids: Collection[str] = ()) -> Download | None:
    """Group `items` by student, in the LMS layout that matches the most names, or return None.

    `canvas_ids` (default none) are the user IDs known from the roster and from earlier downloads.
    """
    parses = _parse_moodle(items), _parse_blackboard(items), _parse_brightspace(items)
    candidates = filter(None, [*parses, _parse_canvas(items, canvas_ids)])
    if best := min(candidates, key=lambda download: len(download.skipped), default=None):
        dates = _get_dates(item for upload in best.students.values() for item in upload.items)
        downloaded = str(max(dates, default=""))
        for upload in best.students.values():
            upload.receipt.downloaded = downloaded
    return best


def _get_dates(items: Iterable[Item]) -> list[dt.datetime]:
    return list(filter(None, map(_get_date, items)))


def _get_date(item: Item) -> dt.datetime | None:
    try:
        date = dt.datetime(*item.date)  # type: ignore[arg-type]
    except TypeError, ValueError:  # the date is absent or invalid
        return None
    return date if date.year > 1980 else None  # 1980 is the zip format's epoch


def _match_items(pattern: re.Pattern[str], items: Sequence[Item]) -> tuple[Download, Matches]:
    """Return a download that skips the non-matching items, and the matches if they are most."""
    files = [item for item in items if not item.path.endswith("/")]
    matches = [(item, match) for item in files if (match := pattern.fullmatch(item.path))]
    matched_paths = {item.path for item, _ in matches}
    download = Download()
    for item in files:
        if item.path not in matched_paths:
            download.skip_item(item, item.fault or NO_OWNER_REASON)
    return download, matches if 2 * len(matches) >= len(files) else []


def _parse_canvas(items: Sequence[Item], known_ids: Collection[str]) -> Download | None:
    download, matches = _match_items(CANVAS, items)
    parses = [_list_canvas_parses(match) for _, match in matches]
    certain_ids = [first.attachment_id for first, *rest in parses if not rest]
    typical_id = statistics.median(list(filter(None, certain_ids)) or [0])
    names = [_choose_canvas_parse(options, known_ids, typical_id) for options in parses]
    people = {(parsed.name, parsed.user_id) for parsed in names}
    if not people or len({user_id for _, user_id in people}) < len(people):
        return None  # such as alice_2027_01_td.ipynb and bob_2027_01_td.ipynb
    pairs = zip(names, (item for item, _ in matches), strict=True)
    for parsed, item in sorted(pairs, key=lambda pair: pair[0].attachment_id):
        upload = download.students[build_student_id(f"{parsed.name}_{parsed.user_id}")]
        upload.receipt = Receipt(
            "canvas",
            parsed.user_id,
            parsed.name,
            label=item.path.removesuffix(parsed.filename),
            late=parsed.is_late,
            attempt=parsed.attachment_id,
            order=[*upload.receipt.order, parsed.filename],
            alternative_id=parsed.alternative_id,
        )
        upload.items.append(item.with_path(parsed.filename))
    return download


def _list_canvas_parses(match: re.Match[str]) -> list[CanvasName]:
    name = match["name"].removeprefix("LATE_")
    is_late = bool(match["late"]) or name != match["name"]
    first = CanvasName(name, match["id"], int(match["file"] or 0), match["rest"], is_late)
    shifted = CANVAS_SHIFTED.fullmatch(match["rest"])
    if not (shifted and match["file"]) or is_late or name == "anon":
        return [first]
    attachment_id = int(shifted["file"] or 0)
    second = CanvasName(
        f"{name}_{first.user_id}", match["file"], attachment_id, shifted["rest"], is_late
    )
    return [
        first._replace(alternative_id=second.user_id),
        second._replace(alternative_id=first.user_id),
    ]


def _choose_canvas_parse(
    parses: Sequence[CanvasName], known_ids: Collection[str], typical_attachment_id: float
) -> CanvasName:
    """Without a known ID this only names the directory: the row is matched on both IDs."""
    known = [parsed for parsed in parses if parsed.user_id in known_ids]
    if len(known) == 1 or len(parses) == 1:
        return (known or parses)[0]
    first, second = parses
    if typical_attachment_id and first.attachment_id and second.attachment_id:
        return min(parses, key=lambda p: abs(math.log(p.attachment_id / typical_attachment_id)))
    return second if int(first.user_id) <= MAX_GROUP_NUMBER < int(second.user_id) else first


def _parse_moodle(items: Sequence[Item]) -> Download | None:
    download, matches = _match_items(MOODLE, items)
    for item, match in matches:
        label = "_".join(filter(None, [match["name"], match["id"]]))
        upload = download.students[build_student_id(label.replace(" ", "_"))]
        name, uploads = unicodedata.normalize("NFC", match["name"]), upload.receipt.uploads
        if match["kind"] == "file" and (date := _get_date(item)):  # online text has no upload date
            uploads[match["rest"]] = str(date)
        upload.receipt = Receipt("moodle", match["id"] or "", name, label, uploads=uploads)
        upload.items.append(item.with_path(match["rest"]))
    dates = _get_dates(item for item, match in matches if match["kind"] == "file")
    is_dated_by_upload = bool(dates) and (
        len(download.students) == 1 or max(dates) - min(dates) > MAX_DOWNLOAD_DURATION
    )
    for upload in download.students.values():
        upload.receipt.is_dated_by_upload = is_dated_by_upload
        upload.receipt.order = _sort_uploads(upload.receipt.uploads)
    return download if matches else None


def _sort_uploads(uploads: dict[str, str]) -> list[str]:
    """Return the earliest file and those uploaded after it. Files saved with it rank equally."""
    dates = {name: dt.datetime.fromisoformat(date) for name, date in uploads.items()}
    names = sorted(dates, key=lambda name: (dates[name], len(name), name))
    later = [name for name in names if dates[name] - dates[names[0]] > dt.timedelta(seconds=10)]
    return [names[0], *later] if later else []


def _parse_blackboard(items: Sequence[Item]) -> Download | None:
    download, matches = _match_items(BLACKBOARD, items)
    if not matches:
        return None
    people = dict(_infer_blackboard_usernames(matches)) | dict(_read_blackboard_receipts(matches))
    for item, match in sorted(matches, key=lambda pair: pair[1]["time"]):
        (name, username), attempt = people[match["start"]], int(match["time"].replace("-", ""))
        receipt = Receipt("blackboard", username, name, match["start"], attempt=attempt)
        file = item.with_path(match["rest"] or "blackboard-receipt.txt")
        _add_attempt_file(download, build_student_id(username), receipt, file)
    return download


def _parse_brightspace(items: Sequence[Item]) -> Download | None:
    items = [item for item in items if item.path != BRIGHTSPACE_INDEX]
    download, matches = _match_items(BRIGHTSPACE, items)
    files, students = [], {}
    for item, match in matches:
        meridiem = (match["half"] or "").replace(".", "").upper()
        if time := parse_lms_time(f"{match['date']} {match['hour']}:{match['minute']} {meridiem}"):
            name, attempt = unicodedata.normalize("NFC", match["name"]), int(f"{time:%Y%m%d%H%M%S}")
            receipt = Receipt("brightspace", match["id"], name, match["label"], attempt=attempt)
            files.append((receipt, item.with_path(match["rest"])))
            students[receipt.lms_id] = build_student_id(
                f"{name}_{receipt.lms_id}".replace(" ", "_")
            )
        else:
            download.skip_item(item, f'its date "{match["date"]}" is ambiguous or unreadable')
    for receipt, file in sorted(files, key=lambda pair: pair[0].attempt):
        _add_attempt_file(download, students[receipt.lms_id], receipt, file)
    return download if files else None


def get_brightspace_user_id(path: str) -> str | None:
    """Return the user ID in `path`, or None if `path` is not from a Brightspace download."""
    return match["id"] if (match := BRIGHTSPACE.fullmatch(path)) else None


def _add_attempt_file(download: Download, student: str, receipt: Receipt, file: Item) -> None:
    """Files must be added in the order of their attempts."""
    upload = download.students[student]
    if receipt.attempt > upload.receipt.attempt:
        if upload.items:
            upload.earlier.append(Upload(upload.receipt, upload.items))
        receipt.time = format_attempt_time(receipt.attempt)
        upload.receipt, upload.items = receipt, []
    upload.items.append(file)


def _read_blackboard_receipts(matches: Matches) -> Iterator[tuple[str, tuple[str, str]]]:
    """Yield each filename prefix, with the name and username in Blackboard's receipt."""
    for item, match in matches:
        if not match["rest"] and item.size < 100_000 and not item.fault:
            name_line = BLACKBOARD_NAME_LINE.match(item.read().decode("utf-8-sig", "replace"))
            if name_line and match["start"].endswith(name_line[2]):
                yield match["start"], (name_line[1], name_line[2])


def _infer_blackboard_usernames(matches: Matches) -> Iterator[tuple[str, tuple[str, str]]]:
    """Yield each filename prefix with its username: what follows the title common to all."""
    starts = [match["start"].split("_") for _, match in matches]
    shared_count = min(len(words) for words in starts) - 1
    while any(words[:shared_count] != starts[0][:shared_count] for words in starts):
        shared_count -= 1
    return (("_".join(words), ("", "_".join(words[shared_count:]))) for words in starts)
