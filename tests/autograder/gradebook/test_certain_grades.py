"""Where the evidence is ambiguous, the score is withheld and the message names the cure."""

import datetime as dt
import json
import os
import shutil
import stat

import pytest
from grading import write_files
from small_course import (
    OTHER_ASSIGNMENT,
    build_notebook,
    create_small_course,
    read_column,
    write_csv,
    write_zip,
)

from autograder.config.course import Course
from autograder.errors import CourseError
from autograder.submissions import versions

CORRECT, INCORRECT = build_notebook(), build_notebook(is_correct=False)  # 60% and 0%
FOREIGN = build_notebook(assignment=OTHER_ASSIGNMENT)
SECTION = 'timezone = "America/New_York"\n[assignments.hw5]\ndue = 2027-02-01\n'
DAILY_PENALTY = SECTION + "late_penalty_per_day = 10\n"
ANA, WEI = ("Ruiz, Ana", 501), ("Li, Wei", 502)
SUBMITTED = "Submitted for grading"


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    with create_small_course(tmp_path_factory.mktemp("certain") / "template") as course:
        yield course


@pytest.fixture
def course(template, tmp_path):
    return template.copy(tmp_path / "course")


@pytest.fixture
def grade(course, tmp_path):
    def grade_zip(entries, *options, fails=False):
        path = write_zip(tmp_path / "download.zip", entries)
        return course("grade", path, *options, fails=fails).output

    return grade_zip


def export_column(course, path, key_column, value_column, *options):
    """Return the cells of `value_column`, and the messages."""
    result = course("export", "--into", path, *options)
    return list(read_column(result.stdout, key_column, value_column).values()), result.stderr


def write_canvas_file(course, students=(ANA, WEI), columns=("hw5 (18)",), encoding="utf-8"):
    rows = [["Student", "ID", "Section", *columns]]
    rows.append(["Points Possible", "", "", *["100"] * len(columns)])
    rows += [
        [name, number, "A", *(cells or [""] * len(columns))] for name, number, *cells in students
    ]
    return write_csv(course.root.parent / "canvas.csv", rows, encoding)


def export_canvas(course, *options, **file_options):
    path = write_canvas_file(course, **file_options)
    return export_column(course, path, "ID", "hw5 (18)", *options)


def get_time(day, hour=12):
    """`day` counts from 1 February 2027, the due date."""
    return dt.datetime(2027, 2, 1, hour) + dt.timedelta(days=day - 1)


def write_worksheet(course, time, status=SUBMITTED, groups=()):
    rows = [["Identifier", "Full name", "Status", *["Group"] * bool(groups), "Grade"]]
    rows[0] += ["Maximum Grade", "Grade can be changed", "Last modified (submission)"]
    for index, group in enumerate(groups or [None]):
        identity = [f"Participant {7 + index}", "Ana Ruiz" + "a" * index, status]
        written = f"{time:%A, %d %B %Y, %I:%M %p}"
        rows.append([*identity, *[group] * bool(groups), "", "100", "Yes", written])
    return write_csv(course.root.parent / "worksheet.csv", rows)


def export_moodle(course, *arguments, **options):
    path = write_worksheet(course, *arguments, **options)
    return export_column(course, path, "Identifier", "Grade")


def build_moodle_entries(**files):
    directory = "Ana Ruiz_7_assignsubmission_file"
    return {f"{directory}/{name}.ipynb": entry for name, entry in files.items()}


def get_scores(course):
    return {student: row["score"] for student, row in course.export_rows().items()}


# Versions


@pytest.mark.parametrize("content", [FOREIGN, b"%PDF"], ids=["notebooks", "essays"])
def test_another_assignments_download_changes_no_grade_or_mark(course, grade, content):
    answered = build_notebook(answer="Mine.")
    grade({"ruizana_501_9001_work.ipynb": answered, "liwei_502_9002_work.ipynb": CORRECT})
    course.mark("ruizana_501", "explain_double", 3, notebook="work")
    entries = {"ruizana_501_9501_a.ipynb": content, "liwei_502_9502_a.ipynb": content}
    assert "assignment's" in grade(entries, fails=content is FOREIGN)
    assert export_canvas(course)[0] == ["90", "60"]


@pytest.mark.parametrize(
    ("right_name", "wrong_name"),
    [
        ("ruizana_501_9001_work.ipynb", "ruizana_501_9501_essay.pdf"),
        ("ruizana_501_9001_work.ipynb", "ruizana_501/essay.pdf"),
        ("ruizana_501/work.ipynb", "ruizana_501/essay.pdf"),
        (
            "A_aruiz_attempt_2027-02-01-20-00-00_w.ipynb",
            "B_aruiz_attempt_2027-02-08-20-00-00_e.pdf",
        ),
    ],
)
def test_the_right_download_undoes_a_wrong_one_with_no_notebook(
    course, grade, right_name, wrong_name
):
    for _ in range(2):
        grade({right_name: CORRECT})
        assert list(get_scores(course).values()) == ["6"]
        assert "pass this assignment's download again" in grade({wrong_name: b"%PDF"})
        assert list(get_scores(course).values()) == [""]


@pytest.mark.parametrize(("essay_count", "expected"), [(1, ""), (2, "6")])
def test_a_pdf_is_a_resubmission_only_among_notebooks(course, grade, essay_count, expected):
    first = {f"s_{n}_900{n}_work.ipynb": CORRECT for n in range(1, 4)}
    second = {f"s_{n}_950{n}_essay.pdf": b"%PDF" for n in range(1, 1 + essay_count)}
    for entries in (first, second | {"s_3_9503_work.ipynb": CORRECT}, first):
        grade(entries)
    assert get_scores(course)["s_1"] == expected


@pytest.mark.parametrize(
    ("path", "student"),
    [("ana/work.ipynb", "ana"), ("Ana_7_assignsubmission_file/work.ipynb", "Ana_7")],
)
def test_an_undated_revert_is_withheld_until_it_is_resolved(course, grade, path, student):
    for notebook in (CORRECT, INCORRECT, CORRECT):
        grade({path: notebook})
    assert get_scores(course) == {student: ""}
    assert "may have reverted" in course.export_rows()[student]["status"]
    grade({path: INCORRECT})  # the repeated download was an old one
    assert get_scores(course) == {student: "0"}
    grade({"work.ipynb": CORRECT}, "--student", student)
    grade({path: CORRECT})
    assert get_scores(course) == {student: "6"}


def test_a_brightspace_attempt_with_an_ambiguous_date_withholds_the_score(course, grade):
    pattern = "397063-25 - Ana Ruiz - {} 2015/work.ipynb"
    grade({pattern.format("31-01-2027"): INCORRECT, pattern.format("01-02-2027"): CORRECT})
    assert get_scores(course) == {"Ana_Ruiz_397063": ""}
    grade({"work.ipynb": CORRECT}, "--student", "Ana_Ruiz_397063")
    assert get_scores(course) == {"Ana_Ruiz_397063": "6"}


def test_a_damaged_copy_of_a_download_does_not_replace_the_sound_one(course, grade, tmp_path):
    grade({"ruizana_501_9001_work.ipynb": CORRECT})
    path = write_zip(tmp_path / "damaged.zip", {"ruizana_501_9001_work.ipynb": INCORRECT})
    path.write_bytes(path.read_bytes().replace(b"3 * x", b"4 * x"))
    course.grade(path)
    assert get_scores(course) == {"ruizana_501": "6"}


def test_a_mark_is_final_again_when_its_answer_is_back(course, grade, tmp_path):
    grade({"ruizana_501_9001_work.ipynb": build_notebook(answer="First.")})
    course.mark("ruizana_501", "explain_double", 3, notebook="work")
    grade({"ruizana_501_9002_work.ipynb": build_notebook(answer="Second.")})
    assert export_canvas(course)[0] == ["", ""]
    course.grade(course.root / "superseded/ruizana_501/hw5/1", "--student", "ruizana_501")
    assert export_canvas(course)[0] == ["90", ""]


def test_an_interrupted_swap_is_finished_by_the_next_run(course, grade, monkeypatch):
    grade({"ruizana_501_9001_work.ipynb": INCORRECT})
    move_version = versions._move_version

    def fail_to_enter_submitted(version, directory):
        if "submitted" in directory.parts:
            raise OSError("interrupted")
        move_version(version, directory)

    with monkeypatch.context() as patch:
        patch.setattr(versions, "_move_version", fail_to_enter_submitted)
        grade({"ruizana_501_9002_work.ipynb": CORRECT}, fails=True)
    course.grade()
    assert get_scores(course) == {"ruizana_501": "6"}


def test_work_that_nbgrader_collects_replaces_a_stored_version(course, grade):
    for day, notebook in [(2, INCORRECT), (3, build_notebook(False, "Later."))]:
        grade({"ana/work.ipynb": notebook, "ana/timestamp.txt": b"2027-02-0%d 09:00 UTC" % day})
    shutil.rmtree(directory := course.root / "submitted/ana/hw5")  # --before-duedate does this
    write_files(directory, {"work.ipynb": CORRECT, "timestamp.txt": b"2027-02-01 09:00 UTC"})
    course.grade()
    assert get_scores(course) == {"ana": "6"}


def write_format_1(directory, notebook, **fields):
    receipt = {"format": 1, "lms": "canvas", "lms_id": "501", "name": "ruizana", "label": ""}
    receipt |= {"late": False, "time": "", "attempt": 0, "order": [], "replaces": ""}
    receipt |= {"refused": "", "downloaded": "", "absent": ""} | fields
    write_files(directory, {"work.ipynb": notebook, ".rlgrade.json": json.dumps(receipt).encode()})


def test_format_1_versions_keep_their_order_and_a_wrong_download_is_undone(course, grade):
    root = course.root
    write_format_1(root / "superseded/ruizana_501/hw5/1", INCORRECT, attempt=1)
    write_format_1(root / "superseded/ruizana_501/hw5/2", CORRECT, attempt=2)
    write_format_1(root / "submitted/ruizana_501/hw5", FOREIGN, attempt=3)
    wei = {"lms_id": "502", "name": "liwei", "attempt": 4}
    write_format_1(root / "superseded/liwei_502/hw5/1", INCORRECT, **wei)
    write_format_1(root / "submitted/liwei_502/hw5", CORRECT, replaces="ab12", **wei)
    sam = {"lms": "blackboard", "lms_id": "sam", "attempt": 20270102100000}
    write_format_1(root / "submitted/sam/hw5", CORRECT, **sam)
    write_files(root / "superseded/sam/hw5/20270101100000", {"work.ipynb": INCORRECT})
    course.grade()
    assert get_scores(course) == {"liwei_502": "6", "ruizana_501": "6", "sam": "6"}
    assert "other files in its place" in grade({"liwei_502_4_work.ipynb": INCORRECT})
    grade({"HW_sam_attempt_2027-01-01-10-00-00_work.ipynb": INCORRECT})
    assert get_scores(course) == {"liwei_502": "6", "ruizana_501": "6", "sam": "6"}
    assert len(list(root.glob("su*/*/hw5/**/work.ipynb"))) == 7


# Moodle's dates and states


@pytest.mark.parametrize("resubmitted", [get_time(6), get_time(2, hour=0)], ids=["days", "hours"])
def test_a_resubmission_does_not_get_the_old_worksheets_time(course, grade, resubmitted):
    course.write_settings(DAILY_PENALTY)
    on_time = get_time(1, hour=20)
    grade(
        build_moodle_entries(work=(INCORRECT, on_time)),
        "--roster",
        write_worksheet(course, on_time),
    )
    grade(build_moodle_entries(work=(CORRECT, resubmitted)))
    cells, messages = export_moodle(course, on_time)
    assert cells == [""]
    assert "the worksheet is older than this work" in messages
    assert get_scores(course) == {"Ana_Ruiz_7": ""}
    assert export_moodle(course, resubmitted)[0] == ["10" if resubmitted.day == 6 else "50"]


def test_a_change_after_the_download_withholds_the_score(course, grade):
    grade(build_moodle_entries(work=(CORRECT, get_time(0))))
    cells, messages = export_moodle(course, get_time(3))
    assert cells == [""]
    assert "was modified in Moodle" in messages


def test_a_withdrawn_file_is_not_graded(course, grade):
    remaining = build_moodle_entries(work=(CORRECT, get_time(-2)))
    both = remaining | build_moodle_entries(final=(INCORRECT, get_time(-1)))
    grade(both, "--roster", write_worksheet(course, get_time(-1)))
    assert export_moodle(course, get_time(-1))[0] == ["0"]
    grade(remaining, "--roster", write_worksheet(course, get_time(-1)))  # an older download
    assert export_moodle(course, get_time(-1))[0] == ["0"]
    grade(remaining, "--roster", write_worksheet(course, get_time(1)))
    assert export_moodle(course, get_time(1))[0] == ["60"]


def test_a_possible_withdrawal_withholds_the_score(course, grade):
    remaining = build_moodle_entries(work=(CORRECT, get_time(-2)))
    grade(remaining | build_moodle_entries(final=(INCORRECT, get_time(-1))))
    assert "may have withdrawn a file" in grade(remaining)
    assert get_scores(course) == {"Ana_Ruiz_7": ""}


@pytest.mark.parametrize("status", ["Reopened - 4 days late", "Erneut geöffnet"])
@pytest.mark.parametrize("has_earlier_worksheet", [True, False])
def test_reopening_does_not_make_work_late(course, grade, status, has_earlier_worksheet):
    course.write_settings(DAILY_PENALTY)
    entries = build_moodle_entries(work=(CORRECT, get_time(1)))
    if has_earlier_worksheet:
        grade(entries, "--roster", write_worksheet(course, get_time(1)))
    grade(entries, "--roster", write_worksheet(course, get_time(6), status))
    assert export_moodle(course, get_time(6), status)[0] == ["60"]


@pytest.mark.parametrize("status", ["Draft (not submitted) - Overdue", "Borrador (no enviado)"])
def test_a_draft_counts_only_when_the_instructor_accepts_it(course, grade, status):
    grade(build_moodle_entries(work=(CORRECT, get_time(1))))
    cells, messages = export_moodle(course, get_time(1), status)
    assert (cells, "is a draft" in messages) == ([""], True)
    course.write_settings(SECTION + 'handed_in = { "Ana Ruiz" = 2027-02-01 }')
    assert export_moodle(course, get_time(1), status)[0] == ["60"]


def test_moodle_groups_are_found_by_their_escaped_names(course, grade):
    directories = ["Ana amp; Wei_31", "Default group", "Team 1.1_32", "Team 11_33"]
    notebooks = [CORRECT, CORRECT, INCORRECT, CORRECT]
    names = (f"{directory}_assignsubmission_file/work.ipynb" for directory in directories)
    grade(dict(zip(names, notebooks, strict=True)))
    groups = ["Ana & Wei", "Ana & Wei", "Default group", "Team 1.1", "Team 11"]
    assert export_moodle(course, get_time(1), groups=groups)[0] == ["60", "60", "60", "0", "60"]


# Rows


@pytest.mark.parametrize(
    ("name", "encoding"), [("Núñez, José", "cp1252"), ("Nunez, Jose", "utf-8")]
)
def test_no_zero_is_given_while_work_is_unmatched(course, grade, name, encoding):
    grade({"José Núñez/work.ipynb": CORRECT, "Wei Li/work.ipynb": CORRECT})
    options = {"students": [(name, 503), WEI, ANA], "encoding": encoding}
    cells, messages = export_canvas(course, "--zero-missing", **options)
    assert cells == ["", "60", ""]
    assert 'owners = { "José Núñez" = ' in messages
    course.write_settings(SECTION + 'owners = { "José Núñez" = 503 }')
    assert export_canvas(course, "--zero-missing", **options)[0] == ["60", "60", "0"]


def test_no_zero_is_given_while_a_file_has_no_owner(course, grade, tmp_path):
    grade({"ruizana_501_9001_work.ipynb": CORRECT, "emailed.ipynb": INCORRECT})
    students = [ANA, WEI, ("Roe, Sam", 503)]
    cells, messages = export_canvas(course, "--zero-missing", students=students)
    assert (cells, "emailed.ipynb" in messages) == (["60", "", ""], True)
    course.grade(write_files(tmp_path, {"x.ipynb": INCORRECT}) / "x.ipynb", "--student", "502")
    assert export_canvas(course, "--zero-missing", students=students)[0] == ["60", "0", "0"]


def test_a_possible_member_of_a_canvas_group_gets_no_zero(course, grade):
    grade({"teamalpha_501_9001_work.ipynb": CORRECT})
    assert export_canvas(course, "--zero-missing")[0] == ["60", ""]
    course.write_settings(SECTION + 'owners = { teamalpha_501 = [501, "Wei Li"] }')
    assert export_canvas(course, "--zero-missing")[0] == ["60", "60"]


@pytest.mark.parametrize(
    ("prefix", "name", "expected"),
    [("李伟", "李, 伟", "0"), ("第一组", "李, 伟", ""), ("núñezjosé", "Nunez, Jose", "0")],
)
def test_a_non_ascii_name_is_distinguished_from_a_group_name(course, grade, prefix, name, expected):
    grade({f"{prefix}_501_9001_work.ipynb": CORRECT})
    cells, _ = export_canvas(course, "--zero-missing", students=[(name, 501), WEI])
    assert cells == ["60", expected]


def test_a_canvas_groups_earlier_work_under_another_member_is_withheld(course, grade):
    grade({"teamalpha_501_9001_work.ipynb": (INCORRECT, get_time(0))})
    grade({"teamalpha_502_9002_work.ipynb": (CORRECT, get_time(1))})
    assert export_canvas(course)[0] == ["", "60"]


@pytest.mark.parametrize("with_roster", [True, False])
@pytest.mark.parametrize(
    "filename",
    [
        "team_1_501_9001_work.ipynb",
        "team_2027_501_9001_work.ipynb",
        "ruizana_501_9001_20270731_work.ipynb",
        "ruizana_501_9001_502_work.ipynb",
    ],
)
def test_numbers_beside_a_canvas_user_id(course, grade, filename, with_roster):
    options = ["--roster", write_canvas_file(course)] * with_roster
    grade({filename: CORRECT, "liwei_502_9002_work.ipynb": INCORRECT}, *options)
    assert export_canvas(course)[0] == ["60", "0"]


def test_a_canvas_name_that_fits_two_user_ids_is_withheld(course, grade):
    grade({"team_502_501_9001_work.ipynb": CORRECT})
    cells, messages = export_canvas(course, "--zero-missing")
    assert (cells, "could be any of" in messages) == (["", ""], True)


@pytest.mark.parametrize("name", ["Ana Ruiz", "Ruiz, Ana", "ruiz ana"])
def test_a_waiver_finds_a_name_in_separate_columns(course, grade, tmp_path, name):
    course.write_settings(SECTION + f'late_penalty = 20\nextensions = {{ "{name}" = "waived" }}')
    grade({"ruizana_LATE_501_1_work.ipynb": CORRECT, "liwei_LATE_502_2_work.ipynb": CORRECT})
    rows = [["LastName", "FirstName", "ID", "hw5 (18)"], ["Points Possible", "", "", "100"]]
    path = write_csv(tmp_path / "g.csv", [*rows, ["Ruiz", "Ana", 501, ""], ["Li", "Wei", 502, ""]])
    assert export_column(course, path, "ID", "hw5 (18)")[0] == ["60", "40"]


# Columns and cells


@pytest.mark.parametrize(
    ("titles", "is_certain"),
    [
        (["HW 5: TD", "Quiz 5", "HW 4: TD"], True),
        (["HW 5", "HW 5 resubmission"], True),
        (["HW 5 Quiz", "Homework 5"], False),
        (["HW 5 Quiz", "Homework 4"], False),
        (["HW 5: TD", "Homework 5"], False),
        (["HW", "Assignment 5"], False),
    ],
)
def test_a_column_is_chosen_only_if_no_other_could_be_meant(course, grade, titles, is_certain):
    grade({"ruizana_501_9001_work.ipynb": CORRECT})
    columns = [f"{title} ({index})" for index, title in enumerate(titles)]
    path = write_canvas_file(course, columns=columns)
    if not is_certain:
        assert "--column" in course("export", "--into", path, fails=True).stderr
    options = [] if is_certain else ["--column", titles[0]]
    assert export_column(course, path, "ID", columns[0], *options)[0] == ["60", ""]


@pytest.mark.parametrize("cell", ["B+", "N/A", "complete", "85%"])
def test_a_cell_that_is_not_a_number_is_kept_and_listed(course, grade, cell):
    grade({"ruizana_501_9001_work.ipynb": CORRECT})
    cells, messages = export_canvas(course, students=[(*ANA, cell)])
    assert (cells, f'has "{cell}"' in messages) == ([cell], True)


def test_blackboards_default_file_is_returned_in_utf16(course, grade, tmp_path):
    grade({"HW5_aruiz_attempt_2027-02-01-20-00-00_work.ipynb": CORRECT})

    def write_file(cell, column="hw5 [Total Pts: 20 Score] |4711"):
        rows = [["Last Name", "Username", column], ["Núñez", "aruiz", cell]]
        return write_csv(tmp_path / "grades.xls", rows, "utf-16", delimiter="\t")

    exported = course("export", "--into", write_file("Needs Grading")).stdout_bytes
    assert exported == write_file("12").read_bytes()
    path = write_file("", "hw5 [Total Pts: 20 Percentage] |4711")
    assert "Primary Display to Score" in course("export", "--into", path, fails=True).stderr
    path = write_file("", "hw5 [Total Pts: 100 Percentage] |4711")
    assert "\t60" in course("export", "--into", path).stdout_bytes.decode("utf-16")


# Brightspace, and layouts that are not recognised


@pytest.mark.parametrize(
    "pattern",
    [
        "{id}-25 - {name} - Feb {day}, 2027 926 PM/work.ipynb",
        "{id}-25 - {name} - Feb {day}, 2027 1105 AM - work - final.ipynb",
        "{id}-25 - {login} {name} - Feb {day}, 2027 9:26\u202fPM/work.ipynb",
        "{id}-25 - {login} - {name} - {day} February, 2027 2126/work.ipynb",
    ],
)
def test_brightspace_attempts_are_graded_and_scaled(course, grade, tmp_path, pattern):
    course.write_settings(DAILY_PENALTY)
    ana = {"id": 397063, "name": "Ana Ruiz", "login": "aruiz"}
    attempts = [(ana, 1, INCORRECT), (ana, 2, CORRECT)]
    attempts.append(({"id": 397064, "name": "Wei Li", "login": "wli"}, 1, CORRECT))
    entries = {pattern.format(day=day, **student): notebook for student, day, notebook in attempts}
    grade(entries | {"index.html": b"<html>"})
    column = "HW5 Points Grade <Numeric MaxPoints:50 Weight:10>"
    rows = [
        ["OrgDefinedId", "Username", "Last Name", "First Name", column, "End-of-Line Indicator"]
    ]
    people = [("aruiz", "Ruiz", "Ana"), ("wli", "Li", "Wei"), ("sroe", "Roe", "Sam")]
    rows += [[f"#0{n}", f"#{login}", *name, "", "#"] for n, (login, *name) in enumerate(people)]
    path = write_csv(tmp_path / "grades.csv", rows)
    assert export_column(course, path, "Username", column, "--zero-missing")[0] == ["25", "30", "0"]
    write_csv(path, [*rows, ["#09", "#wli2", "Li", "Wei", "", "#"]])
    cells, _ = export_column(course, path, "Username", column, "--zero-missing")
    assert cells == [
        "25",
        "30" if "login" in pattern else "",
        "0",
        "0" if "login" in pattern else "",
    ]


@pytest.mark.parametrize(
    "pattern",
    [
        "assignment_12_export/submission_{0}/work.ipynb",
        "HW5/Student{0}, A(s{0})/Submission attachment(s)/work.ipynb",
        "Student {0}/Revision 1 - On time/work.ipynb",
        "s{0} 2027-02-01 20.15/work.ipynb",
        "{0}-25 - Student - 01-02-2027 2015/work.ipynb",
        "s{0}+hw5+2027-02-01 20:00:00 UTC+abc/work.ipynb",
    ],
)
def test_an_unrecognised_layout_is_refused(course, grade, pattern):
    messages = grade({pattern.format(number): CORRECT for number in (1, 2)}, fails=True)
    assert "nothing was collected" in messages or "no submission" in messages
    assert not (course.root / "submitted").exists()


def test_student_numbers_with_hyphens_are_not_taken_for_dates(course, grade):
    students = ["19-123-456", "2021-10-34567", "12-3-4567"]
    grade({f"{student}/work.ipynb": CORRECT for student in students})
    assert get_scores(course) == dict.fromkeys(students, "6")


# nbgrader's settings


def collect_with_nbgrader(course, config):
    (course.root / "nbgrader_config.py").write_text(f"c = get_config()\n{config}\n")
    with course.gradebook() as gradebook:
        gradebook.update_or_create_assignment("hw5", duedate=dt.datetime(2027, 2, 1, 23, 59))
    for student, time in [("late", "2027-02-02 01:59:00"), ("prompt", "2027-02-01 23:59:00")]:
        files = {"work.ipynb": CORRECT, "timestamp.txt": f"{time} UTC".encode()}
        write_files(
            course.root / "submitted" / student / "hw5", files | {"submission_secret.txt": b"x"}
        )


HOURLY_PLUGIN = """\
from nbgrader.plugins import BasePlugin
class Hourly(BasePlugin):
    def late_submission_penalty(self, student_id, score, total_seconds_late):
        return total_seconds_late / 3600
"""


@pytest.mark.parametrize(
    ("config", "expected_penalty"),
    [
        ("c.LateSubmissionPlugin.penalty_method = 'zero'", 6),
        ("c.AssignLatePenalties.plugin_class = 'hourly_plugin.Hourly'", 2),
        (
            "c.LateSubmissionPlugin.penalty_method = 'zero'\nc.AssignLatePenalties.enabled = False",
            0,
        ),
    ],
)
def test_nbgraders_late_policy_is_honoured(course, config, expected_penalty):
    (course.root / "hourly_plugin.py").write_text(HOURLY_PLUGIN)
    collect_with_nbgrader(course, config)
    course.grade()
    assert get_scores(course) == {"late": str(6 - expected_penalty), "prompt": "6"}
    with course.gradebook() as gradebook:
        assert gradebook.find_submission("hw5", "late").late_submission_penalty == expected_penalty
    if expected_penalty:
        course.write_settings(DAILY_PENALTY)
        assert "two late policies" in course("export", fails=True).stderr


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("Execute.skip_cells_with_tag", "'slow'"),
        ("Execute.timeout_func", "len"),
        ("Autograde.post_convert_hook", "print"),
        ("Autograde.autograde_preprocessors", "['nbgrader.preprocessors.Execute']"),
        ("OverwriteCells.enabled", "False"),
    ],
)
def test_an_nbgrader_setting_that_changes_scores_is_refused_by_name(course, name, value):
    collect_with_nbgrader(course, f"c.{name} = {value}")
    assert name in course("grade", fails=True).stderr
    course.write_settings(f'ignored_nbgrader_settings = ["{name}"]')
    assert "2 graded" in course.grade()


def test_a_student_whom_nbgrader_excludes_gets_no_score(course):
    collect_with_nbgrader(course, "c.CourseDirectory.student_id_exclude = 'late'")
    assert "student_id_exclude" in course.grade()
    assert get_scores(course) == {"late": "", "prompt": "6"}


def test_feedback_on_emailed_work_is_kept_out_of_the_exchange(course, grade):
    collect_with_nbgrader(course, "")
    grade({"work.ipynb": CORRECT}, "--student", "emailed")
    assert "emailed/hw5/unreleased/work.html" in course("feedback").stderr
    pages = course.root.glob("feedback/*/hw5/*.html")  # as `nbgrader release_feedback` finds them
    assert {page.parts[-3] for page in pages} == {"late", "prompt"}


# The course's files


def test_a_lost_secret_is_not_replaced(course):
    (course.root / "secret-seed.txt").unlink()
    with pytest.raises(CourseError, match=r"secret-seed\.txt is missing"):
        _ = Course(course.root).secret


@pytest.mark.parametrize("state", ["empty", "missing"])
def test_a_lost_gradebook_is_not_replaced(course, grade, state):
    grade({"ana/work.ipynb": CORRECT})
    (path := course.root / "gradebook.db").unlink()
    if state == "empty":
        path.touch()
    for command in ("grade", "export"):
        assert f"gradebook.db is {state}" in course(command, fails=True).stderr
    assert not path.exists() or not path.read_bytes()


def test_the_output_file_keeps_its_mode_and_its_symlink(course, grade, tmp_path):
    grade({"ana/work.ipynb": CORRECT})
    target, link = tmp_path / "target.csv", tmp_path / "link.csv"
    target.touch(mode=0o600)
    link.symlink_to(target)
    course("export", "--out", link)
    assert (link.is_symlink(), stat.S_IMODE(target.stat().st_mode)) == (True, 0o600)
    assert "ana,graded" in target.read_text()


def test_a_read_only_course_is_exported_without_a_write(course, grade, monkeypatch):
    grade({"ruizana_501_9001_work.ipynb": CORRECT})

    def list_modification_times():
        return {path: path.stat().st_mtime_ns for path in course.root.rglob("*")}

    before = list_modification_times()
    monkeypatch.setattr(os, "access", lambda _, mode: mode != os.W_OK)  # root ignores file modes
    assert export_canvas(course)[0] == ["60", ""]
    assert "graded" in course("show", "ruizana_501").stdout
    assert list_modification_times() == before
