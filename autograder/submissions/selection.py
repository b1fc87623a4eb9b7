"""Choose the version of a student's work that counts. This is a pure function of the receipts."""

import datetime as dt
from collections.abc import Sequence
from typing import NamedTuple
from zoneinfo import ZoneInfo

from autograder.config.deadline import parse_lms_time
from autograder.submissions.receipt import Content, Receipt

MAX_ZONE_OFFSET = dt.timedelta(hours=14)
# A worksheet's time is truncated to the minute, and a zip entry's date to two seconds.
CLOCK_TOLERANCE = dt.timedelta(seconds=90)


class Selection(NamedTuple):
    receipt: Receipt
    is_ambiguous: bool = False  # Moodle: the student may have withdrawn one of its files


def select_version(
    receipts: Sequence[Receipt], worksheet_time: str = "", zone: ZoneInfo | None = None
) -> Selection:
    """Return the latest version of this assignment, unless the instructor has pinned another.

    `worksheet_time` is the student's time in the current Moodle worksheet, as written there, and
    `zone` is that worksheet's time zone. The order of `receipts` has no effect.
    """
    pinned = max(receipts, key=lambda receipt: receipt.pinned)
    if not (collected := [receipt for receipt in receipts if not receipt.is_manual]):
        return Selection(pinned)
    relevant = [r for r in collected if r.content is not Content.OTHER_ASSIGNMENT]
    latest = _select_latest(relevant or collected, worksheet_time, zone)
    if pinned.pinned and (not relevant or pinned.pinned >= latest.receipt.sequence):
        return Selection(pinned)
    return latest


def is_possibly_reverted(selected: Receipt, receipts: Sequence[Receipt]) -> bool:
    """Return whether an earlier version was collected again after `selected`, with no dates.

    Either the student has reverted to it, or the instructor has passed an old download.
    """
    return any(
        receipt.repeated > selected.last_counter and receipt.content is not Content.OTHER_ASSIGNMENT
        for receipt in receipts
    )


def _select_latest(
    receipts: Sequence[Receipt], worksheet_time: str, zone: ZoneInfo | None
) -> Selection:
    """Where the source gives no order, the order of first collection decides."""
    source = max(receipts, key=lambda receipt: receipt.sequence).lms
    receipts = [receipt for receipt in receipts if receipt.lms == source]
    if source == "moodle" and all(receipt.last_upload for receipt in receipts):
        return _select_moodle_version(receipts, parse_lms_time(worksheet_time), zone)
    is_numbered = bool(source) or all(receipt.attempt for receipt in receipts)
    if not is_numbered or not any(receipt.attempt for receipt in receipts):
        return Selection(max(receipts, key=lambda receipt: receipt.sequence))
    # A damaged copy of an attempt does not replace a sound copy.
    return Selection(max(receipts, key=lambda r: (r.attempt, not r.refused, r.sequence)))


def _select_moodle_version(
    receipts: Sequence[Receipt], current_time: dt.datetime | None, zone: ZoneInfo | None
) -> Selection:
    """The latest upload counts, unless a version without it is the result of a withdrawal."""
    selected, *others = sorted(
        receipts,
        key=lambda r: (r.last_upload, len(r.uploads), not r.refused, r.sequence),
        reverse=True,
    )
    is_ambiguous = False
    for other in others:
        if other.uploads and other.uploads.items() < selected.uploads.items():
            is_later = _is_withdrawal(other, selected, current_time, zone)
            is_ambiguous |= is_later is None
            if is_later:
                selected = other
    return Selection(selected, is_ambiguous)


def _is_withdrawal(
    subset: Receipt, superset: Receipt, current_time: dt.datetime | None, zone: ZoneInfo | None
) -> bool | None:
    """Return whether `subset` came after `superset`, or None if the evidence does not tell."""
    extra_upload = min(date for _, date in superset.uploads.items() - subset.uploads.items())
    if extra_upload < subset.last_upload:
        return True
    subset_time = max(get_worksheet_times(subset), default=None)
    superset_times = get_worksheet_times(superset)
    if subset_time and superset_times and subset_time < max(superset_times):
        return False
    if extra_upload < subset.downloaded >= superset.downloaded:
        return True  # its download holds another student's later upload
    if not (time := subset_time or current_time):
        return None if subset.sequence > superset.sequence else False
    upload = dt.datetime.fromisoformat(superset.last_upload)
    known_times = filter(None, [*superset_times, subset_time, current_time])
    upload_times = [known for known in known_times if is_upload_time(known, upload, zone)]
    upload_time = min(upload_times, key=lambda known: abs(known - upload), default=None)
    if time <= (upload_time or upload - MAX_ZONE_OFFSET):
        return False
    if not subset_time or subset_time in superset_times:
        return None
    return True if superset_times or time > upload + MAX_ZONE_OFFSET else None


def get_worksheet_times(receipt: Receipt) -> list[dt.datetime]:
    return list(filter(None, map(parse_lms_time, receipt.worksheet_times)))


def is_upload_time(time: dt.datetime, upload: dt.datetime, zone: ZoneInfo | None) -> bool:
    """Return whether a worksheet's `time` and a zip entry's date `upload` are the same instant.

    The entry's date is in `zone` or in UTC. With no `zone`, any offset of half hours is accepted.
    """
    half_hour = dt.timedelta(minutes=30)
    if zone:
        offset = zone.utcoffset(time) or dt.timedelta()
    else:
        offset = round((time - upload) / half_hour) * half_hour
    error = min(abs(time - upload), abs(time - upload - offset))
    return error <= CLOCK_TOLERANCE and abs(offset) <= MAX_ZONE_OFFSET
