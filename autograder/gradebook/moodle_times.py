"""Check that a row of Moodle's worksheet describes the graded files, and find their time."""

import datetime as dt
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from zoneinfo import ZoneInfo

from autograder.config.deadline import parse_lms_time
from autograder.errors import ScoreWithheldError
from autograder.lms.worksheet import MoodleStatus
from autograder.submissions.receipt import Receipt
from autograder.submissions.selection import (
    CLOCK_TOLERANCE,
    MAX_ZONE_OFFSET,
    get_worksheet_times,
    is_upload_time,
)

DOWNLOAD_AGAIN = "grade a new download of the submissions with a new worksheet as --roster"


@dataclass(frozen=True)
class MoodleRecord:
    """All that is known of one submission's time. Times are naive, in `zone`."""

    receipt: Receipt
    other_versions: Sequence[Receipt]
    time: str  # in the current worksheet, as written
    status: MoodleStatus
    zone: ZoneInfo | None

    def check_status(self) -> None:
        """Raise Withheld unless Moodle holds the graded files as submitted."""
        if self.status is MoodleStatus.DRAFT:
            raise ScoreWithheldError("is a draft, not submitted; to accept it, add handed_in")
        if self.status is MoodleStatus.NONE or (self.receipt.worksheet_times and not self.time):
            raise ScoreWithheldError(
                f"the worksheet shows no submission; {DOWNLOAD_AGAIN}, or add handed_in"
            )
        if self.status is MoodleStatus.SUBMITTED and self._has_later_change():
            raise ScoreWithheldError(f"was modified in Moodle on {self.time}; {DOWNLOAD_AGAIN}")

    def get_time(
        self, zip_zones: Sequence[dt.tzinfo], compute_penalty: Callable[[dt.datetime], object]
    ) -> dt.datetime:
        """Return when the graded files were handed in, or raise Withheld.

        `zip_zones` are the zones that the zip's dates may be in. The worksheet's time and the
        upload's date may differ only if `compute_penalty` gives both the same result.
        """
        entries = self.receipt.worksheet_times | {self.time: self.status}
        listed = [
            text for text, status in entries.items() if text and status == MoodleStatus.SUBMITTED
        ]
        times = self._drop_stale(map(parse_lms_time, listed))
        time = min(times).replace(tzinfo=self.zone) if times else None
        upload = self.get_notebook_upload()
        uploads = [upload.replace(tzinfo=zone) for zone in zip_zones] if upload else []
        if time is None and self.status is MoodleStatus.REOPENED and uploads:
            time = uploads[0]
        if time is None:
            if any(map(parse_lms_time, listed)):
                raise ScoreWithheldError(
                    "needs a time: the worksheet is older than this work; "
                    "pass a new one, or add handed_in"
                )
            raise ScoreWithheldError(
                "needs a time: pass a worksheet that has it as --roster, or add handed_in"
            )
        is_confirmed = bool(times) and any(abs(u - time) <= CLOCK_TOLERANCE for u in uploads)
        if not is_confirmed and any(compute_penalty(u) != compute_penalty(time) for u in uploads):
            raise ScoreWithheldError(
                f"needs a time: the zip dates its upload {upload}, and the worksheet has "
                f"{self.time}; {DOWNLOAD_AGAIN}, or add handed_in"
            )
        return time

    def get_notebook_upload(self) -> dt.datetime | None:
        """Return the zip's date of the latest notebook, if the zip's dates are those of uploads."""
        receipt = self.receipt
        if not receipt.is_dated_by_upload or not receipt.uploads:
            return None
        dates = (date for name, date in receipt.uploads.items() if ".ipynb" in name.lower())
        return dt.datetime.fromisoformat(max(dates, default=receipt.last_upload))

    def _has_later_change(self) -> bool:
        """Return whether the current worksheet shows a change after the latest download."""
        receipt = self.receipt
        if self.time in receipt.worksheet_times or not (time := parse_lms_time(self.time)):
            return False
        if self._is_upload_time(time):
            return False
        if paired_times := self._drop_stale(get_worksheet_times(receipt)):
            return time > max(paired_times)
        if not receipt.is_dated_by_upload:
            return False
        return time > dt.datetime.fromisoformat(receipt.downloaded) + MAX_ZONE_OFFSET

    def _is_upload_time(self, time: dt.datetime) -> bool:
        upload = self.receipt.is_dated_by_upload and self.receipt.last_upload
        return bool(upload and is_upload_time(time, dt.datetime.fromisoformat(upload), self.zone))

    def _drop_stale(self, times: Iterable[dt.datetime | None]) -> list[dt.datetime]:
        return [time for time in times if time and not self._is_stale(time)]

    def _is_stale(self, time: dt.datetime) -> bool:
        """Return whether `time` is from before the graded files existed."""
        if self._is_upload_time(time):
            return False
        upload = self.get_notebook_upload()
        if upload and time < upload - MAX_ZONE_OFFSET:
            return True
        for other in self.other_versions:
            if other.last_upload > self.receipt.last_upload:
                continue  # a withdrawn version, which may have followed these files
            first_time = min(get_worksheet_times(other), default=None)
            if other.sequence < self.receipt.sequence and first_time and time <= first_time:
                return True
            downloaded = other.downloaded and dt.datetime.fromisoformat(other.downloaded)
            if not upload and downloaded and time < downloaded - MAX_ZONE_OFFSET:
                return True
        return False


def find_zip_zones(records: Iterable[MoodleRecord], zone: ZoneInfo) -> list[dt.tzinfo]:
    """Return `zone`, UTC or both: whichever makes more uploads agree with the worksheet."""
    votes: dict[dt.tzinfo, int] = {zone: 0, dt.UTC: 0}
    for record in records:
        upload, time = record.get_notebook_upload(), parse_lms_time(record.time)
        for candidate in votes if upload and time else ():
            assert upload
            assert time
            error = upload.replace(tzinfo=candidate) - time.replace(tzinfo=zone)
            votes[candidate] += abs(error) <= CLOCK_TOLERANCE
    return [candidate for candidate, count in votes.items() if count == max(votes.values())]
