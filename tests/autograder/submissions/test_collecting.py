"""The owner of each file, in directories, zips and LMS downloads."""

import datetime as dt
import os
import zipfile

import pytest
from grading import build_zip, write_files

from autograder.config import source
from autograder.config.course import Course
from autograder.errors import CourseError
from autograder.submissions import archives
from autograder.submissions.intake import Collector, RosterEvidence
from autograder.submissions.receipt import Content
from autograder.submissions.submission import Submission
from autograder.submissions.upload import build_student_id


def collect_path(course, assignment, path, student):
    """The files of these tests are not notebooks, so each counts as this assignment's."""
    collector = Collector(course, assignment, lambda _: Content.THIS_ASSIGNMENT, RosterEvidence())
    return collector.collect(path, student)


@pytest.fixture(scope="module")
def assignment(new_course):
    return source.load_assignment(Course(new_course.root), "05_td")


@pytest.fixture
def collect(course, assignment, tmp_path):
    """Collect, and return each student's submission and the files that were skipped."""
    opened_course = Course(course.root)

    def collect(names, kind="zip", student=None, day=None):
        files = names if isinstance(names, dict) else {name: name.encode() for name in names}
        download_path = tmp_path / ("download.zip" if kind == "zip" else "download")
        if kind == "zip":
            download_path.write_bytes(build_zip(files))
        else:
            write_files(download_path, files)
        if day and kind == "zip":
            with zipfile.ZipFile(download_path, "w") as archive:
                for name, content in files.items():
                    archive.writestr(zipfile.ZipInfo(name, (2021, 2, day, 9, 0, 0)), content)
        elif day:
            for name in files:
                os.utime(download_path / name, (0, dt.datetime(2021, 2, day, 9).timestamp()))
        skipped = collect_path(opened_course, assignment, download_path, student)
        directories = {
            s: opened_course.get_path("submitted", "05_td", s)
            for s in opened_course.list_students("submitted", "05_td")
        }
        return {s: Submission.load(s, directory) for s, directory in directories.items()}, skipped

    return collect


def list_filenames(submissions):
    return {student: sorted(submission.files) for student, submission in submissions.items()}


ONE_NOTEBOOK = ["td.ipynb"]
LAYOUTS = {
    "plain": (
        [
            "ada/td.ipynb",
            "j.doe.ipynb",
            "cy (1).ipynb.json",
            "di.pdf",
            "ed/05_td/td.ipynb",
            "ed/03_dp/dp.ipynb",
        ],
        {
            "ada": ONE_NOTEBOOK,
            "j.doe": ["j.doe.ipynb"],
            "cy": ["cy (1).ipynb.json"],
            "di": ["di.pdf"],
            "ed": ONE_NOTEBOOK,
        },
    ),
    "one student": (["ada/td.ipynb", "ada/td (1).ipynb"], {"ada": ["td (1).ipynb", "td.ipynb"]}),
    "one student with data": (
        ["ada/mine.ipynb", "ada/data/x.csv"],
        {"ada": ["data/x.csv", "mine.ipynb"]},
    ),
    "wrapped": (
        ["week 5/ada/td.ipynb", "week 5/ben/td.ipynb", "__MACOSX/week 5/._ada"],
        {"ada": ONE_NOTEBOOK, "ben": ONE_NOTEBOOK},
    ),
    "submitted": (["submitted/ada/05_td/td.ipynb"], {"ada": ONE_NOTEBOOK}),
    "dates": (
        ["ada_2027_01_td.ipynb", "ben_2027_01_td.ipynb"],
        {n: [f"{n}.ipynb"] for n in ("ada_2027_01_td", "ben_2027_01_td")},
    ),
    "canvas": (
        [
            "de_la_cruzjosé_101_9001_td.ipynb",
            "liwei_LATE_102_9002_td_1_2_x.ipynb",
            "LATE_anon_103_9003_td.ipynb",
        ],
        {
            "de_la_cruzjosé_101": ONE_NOTEBOOK,
            "liwei_102": ["td_1_2_x.ipynb"],
            "anon_103": ONE_NOTEBOOK,
        },
    ),
    "canvas in a directory": (["submissions/doe_101_9001_td.ipynb"], {"doe_101": ONE_NOTEBOOK}),
    "canvas, anonymous": (
        ["anon_k3Xp9_1_td.ipynb", "anon_k3Xp9_2_x.py", "LATE_anon_7bQ2z_3_td.ipynb"],
        {"anon_k3Xp9": ["td.ipynb", "x.py"], "anon_7bQ2z": ONE_NOTEBOOK},
    ),
    "canvas, with no upload": (
        ["doe_1_9_td.ipynb", "li_2_text.html", "roe_LATE_3_link.html"],
        {"doe_1": ONE_NOTEBOOK, "li_2": ["text.html"], "roe_3": ["link.html"]},
    ),
    "canvas, with a time in a name": (
        ["doe_1_9_td_2027-01-02-10-00-00_b.ipynb", "li_2_8_td.ipynb"],
        {"doe_1": ["td_2027-01-02-10-00-00_b.ipynb"], "li_2": ONE_NOTEBOOK},
    ),
    "moodle, with odd names": (
        [
            "Li_8_assignsubmission_file_Li_5_assignsubmission_file_td.ipynb",
            ". Ravi_9_assignsubmission_file/td.ipynb",
            "._Li_8_assignsubmission_file_td.ipynb",
        ],
        {
            "Li_8": ["Li_5_assignsubmission_file_td.ipynb"],
            build_student_id("._Ravi_9"): ONE_NOTEBOOK,
        },
    ),
    "blackboard, with a time in a name": (
        ["HW_li_attempt_2027-01-02-10-00-00_td_2026-12-30-09-00-00_b.ipynb"],
        {"li": ["td_2026-12-30-09-00-00_b.ipynb"]},
    ),
    "moodle": (
        [
            "Ana María_7_assignsubmission_file_/td.ipynb",
            "Li Wei_8_assignsubmission_file/td.ipynb",
            "Li Wei_9_assignsubmission_file_td.ipynb",
        ],
        {"Ana_María_7": ONE_NOTEBOOK, "Li_Wei_8": ONE_NOTEBOOK, "Li_Wei_9": ONE_NOTEBOOK},
    ),
    "blackboard": (
        [
            "HW_5_j_doe_attempt_2027-01-02-10-00-00_td.ipynb",
            "HW_5_j_doe_attempt_2027-01-01-10-00-00_old.ipynb",
            "HW_5_wli_poging_2027-01-01-09-00-00_td.ipynb",
            "HW_5_wli_poging_2027-01-01-09-00-00.txt",
        ],
        {"j_doe": ONE_NOTEBOOK, "wli": ["blackboard-receipt.txt", "td.ipynb"]},
    ),
}


@pytest.mark.parametrize("kind", ["zip", "directory"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(collect, layout, kind):
    submissions, skipped = collect(LAYOUTS[layout][0], kind)
    assert (list_filenames(submissions), skipped) == (LAYOUTS[layout][1], {})


def test_an_unowned_file_is_listed(collect):
    submissions, skipped = collect(
        ["ada.ipynb", "ada.txt", "td.ipynb", "grades.csv", "../up.ipynb", "/root.ipynb"]
    )
    assert list_filenames(submissions) == {"ada": ["ada.ipynb", "ada.txt"]}
    assert sorted(skipped) == ["../up.ipynb", "/root.ipynb", "grades.csv", "td.ipynb"]


def test_an_unmatched_file_in_an_lms_download_is_listed(collect):
    submissions, skipped = collect(["a_1_10_td.ipynb", "b_2_20_td.ipynb", "emailed.ipynb"])
    assert (list(submissions), list(skipped)) == (["a_1", "b_2"], ["emailed.ipynb"])


def test_a_path_outside_the_zip_refuses_only_its_submission(collect, tmp_path):
    submissions, _ = collect(
        ["ada/td.ipynb", "ben/td.ipynb", "ben/../../../../escaped.txt", "cy\\td.ipynb"]
    )
    assert list_filenames(submissions) == {"ada": ONE_NOTEBOOK, "ben": [], "cy": ONE_NOTEBOOK}
    assert "points outside" in submissions["ben"].receipt.refused
    assert not list(tmp_path.rglob("escaped.txt"))


def test_a_link_is_not_followed(collect, course, tmp_path):
    (tmp_path / "download" / "ben").mkdir(parents=True)
    (tmp_path / "download" / "ben" / "td.ipynb").symlink_to(course.root / "source/05_td/td.ipynb")
    submissions, _ = collect(["ada/td.ipynb"], "directory")
    assert list_filenames(submissions) == {"ada": ONE_NOTEBOOK, "ben": []}
    assert "is a link" in submissions["ben"].receipt.refused


def test_a_submission_past_the_limit_is_refused_unread(collect, monkeypatch):
    monkeypatch.setattr(archives, "MAX_TOTAL_BYTES", 1000)
    read, extract = [], archives._read_member
    monkeypatch.setattr(
        archives, "_read_member", lambda z, m: read.append(m.filename) or extract(z, m)
    )
    submissions, _ = collect({"ada/td.ipynb": b"small", "ben/td.ipynb": bytes(1001)})
    assert "too large" in submissions["ben"].receipt.refused
    assert set(read) == {"ada/td.ipynb"}


def test_escaped_directory_names_are_distinct(collect):
    submissions, _ = collect(
        ["a<b/td.ipynb", "a>b/td.ipynb", "a_b/td.ipynb", "x" * 200 + "/td.ipynb"]
    )
    assert [list(submission.files) for submission in submissions.values()] == [ONE_NOTEBOOK] * 4


def test_canvas_lateness_order_and_a_changed_name(collect):
    collect(["doe_LATE_1_12_td-1.ipynb", "doe_LATE_1_9_td.ipynb"])
    submissions, skipped = collect(["doe_1_9_td.ipynb"])
    assert "later attempt" in skipped["doe_1"]
    assert (submissions["doe_1"].receipt.late, submissions["doe_1"].receipt.order) == (
        True,
        ["td.ipynb", "td-1.ipynb"],
    )
    submissions, _ = collect(["roe_1_15_td.ipynb"])
    assert list_filenames(submissions) == {"doe_1": ONE_NOTEBOOK}


MOODLE_PATH = "Li_8_assignsubmission_file/td.ipynb"


@pytest.mark.parametrize("kind", ["zip", "directory"])
def test_an_older_moodle_download_does_not_replace_a_newer(collect, kind):
    collect({MOODLE_PATH: b"new"}, kind, day=1)
    collect({MOODLE_PATH: b"new"}, kind, day=5)
    assert collect({MOODLE_PATH: b"new"}, kind, day=2)[1] == {}
    submissions, skipped = collect(
        {MOODLE_PATH: b"old", MOODLE_PATH.replace("8", "9"): b"other"}, kind, day=3
    )
    assert [s.files["td.ipynb"] for s in submissions.values()] == [b"new", b"other"]
    assert "a later attempt has been collected" in skipped["Li_8"]


@pytest.mark.parametrize("kind", ["zip", "directory"])
@pytest.mark.parametrize(("path", "student"), [(MOODLE_PATH, "Li_8"), ("li/td.ipynb", "li")])
def test_the_student_option_restores_an_undated_version(collect, path, student, kind):
    for content in (b"1", b"2", b"3", b"1"):
        submissions, skipped = collect({path: content}, kind)
    assert submissions[student].files == {"td.ipynb": b"3"}
    assert f"superseded/{student}/05_td/1 with --student" in skipped[student]
    assert collect({"td.ipynb": b"1"}, student=student)[0][student].files == {"td.ipynb": b"1"}


def test_a_student_can_go_back_to_an_earlier_version(collect):
    for day, content in enumerate([b"1", b"2", b"1"], 1):
        submissions, skipped = collect({MOODLE_PATH: content}, day=day)
    assert (submissions["Li_8"].files, skipped) == ({"td.ipynb": b"1"}, {})


def test_an_older_download_does_not_replace_a_file_sent_by_email(collect):
    collect({MOODLE_PATH: b"2"}, day=2)
    collect({"td.ipynb": b"emailed"}, student="Li_8")
    assert collect({MOODLE_PATH: b"1"}, day=1)[0]["Li_8"].files == {"td.ipynb": b"emailed"}
    assert collect({MOODLE_PATH: b"3"}, day=3)[0]["Li_8"].files == {"td.ipynb": b"3"}


def test_an_older_canvas_download_does_not_bring_back_lateness(collect):
    collect({"doe_1_9_td.ipynb": b"1"}, day=2)
    assert not collect({"doe_LATE_1_9_td.ipynb": b"1"}, day=1)[0]["doe_1"].receipt.late


def test_nbgraders_timestamps_order_the_versions(collect):
    for day in (b"2", b"1"):
        time = b"2027-02-0%b 09:00:00 UTC" % day
        submissions, skipped = collect({"ada/td.ipynb": day, "ada/timestamp.txt": time})
    assert submissions["ada"].files["td.ipynb"] == b"2"
    assert "later attempt" in skipped["ada"]


def test_blackboard_keeps_earlier_attempts_and_reads_its_receipt(collect, course):
    start = "HW 5_j_doe_attempt_2027-01-0"
    receipt = b"Name: Jane Doe (j_doe)\r\nAssignment: HW 5\r\n"
    submissions, _ = collect(
        {
            f"{start}1-10-00-00_td.ipynb": b"1",
            f"{start}2-10-00-00_td.ipynb": b"2",
            f"{start}2-10-00-00.txt": receipt,
        }
    )
    submission = submissions["j_doe"]
    assert (submission.files["td.ipynb"], submission.receipt.name, submission.receipt.time) == (
        b"2",
        "Jane Doe",
        "2027-01-02T10:00:00",
    )
    assert [path.read_bytes() for path in course.root.glob("superseded/j_doe/**/td.ipynb")] == [
        b"1"
    ]


def test_blackboard_attempts_under_two_titles_are_one_students(collect, course):
    files = {}
    for start in ("A_li_attempt_2027-01-01-10-00-00", "B_li_attempt_2027-01-02-10-00-00"):
        files |= {f"{start}.txt": b"Name: Li (li)\n", f"{start}_td.ipynb": start[0].encode()}
    assert collect(files)[0]["li"].files["td.ipynb"] == b"B"
    assert [path.read_text() for path in course.root.glob("superseded/li/**/td.ipynb")] == ["A"]


def test_a_file_sent_by_email_keeps_nbgraders_time(collect):
    collect({"ada/td.ipynb": b"1", "ada/timestamp.txt": b"then"})
    submissions, _ = collect({"td.ipynb": b"2"}, student="ada")
    assert submissions["ada"].files == {"td.ipynb": b"2", "timestamp.txt": b"then"}


def test_a_directory_of_one_student(collect):
    assert list_filenames(collect(["td.ipynb", "helper.py"], "directory")[0]) == {
        "download": ["helper.py", "td.ipynb"]
    }
    assert "ada" in collect(["x/y.ipynb"], student="ada")[0]


def test_two_files_of_one_name_are_both_kept(course, assignment, tmp_path):
    with (
        zipfile.ZipFile(tmp_path / "a.zip", "w") as archive,
        pytest.warns(UserWarning, match="Duplicate"),
    ):
        [archive.writestr("ada/td.ipynb", content) for content in ("1", "2")]
    collect_path(Course(course.root), assignment, tmp_path / "a.zip", None)
    assert {path.read_text() for path in course.root.glob("submitted/ada/05_td/*.ipynb")} == {
        "1",
        "2",
    }


def test_a_broken_or_empty_download_is_explained(course, assignment, tmp_path):
    write_files(tmp_path, {"cut.zip": build_zip({"a.ipynb": b"x"})[:40], "none/grades.csv": b""})
    for name, expected_message in [
        ("cut.zip", "Download it again"),
        ("none", "no submission"),
        ("", "course itself"),
    ]:
        with pytest.raises(CourseError, match=expected_message):
            collect_path(Course(course.root), assignment, tmp_path / name, None)
