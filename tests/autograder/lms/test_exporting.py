"""Grades into Canvas's and Moodle's own files, with rosters and lateness."""

import datetime as dt
import zipfile
from zoneinfo import ZoneInfo

import pytest
from grading import as_bytes, build_zip, write_files
from td_notebooks import WRONG_ANSWER, build_blank_notebook, build_td_notebook

from autograder.config.deadline import parse_timestamp
from autograder.errors import CourseError
from autograder.lms.roster import Roster
from autograder.lms.worksheet import Worksheet
from autograder.submissions.receipt import Receipt

BLANK_ANSWERS = {"explain_cliff": "", "explain_step_size": ""}
CORRECT, ONE_ERROR = (
    build_td_notebook(**BLANK_ANSWERS),
    build_td_notebook(td0_update=WRONG_ANSWER, **BLANK_ANSWERS),
)  # 15 and 13 of 20
CANVAS = """\
Student,ID,SIS User ID,SIS Login ID,Section,Quiz (7),05_td (8),05_td Current Score
,,,,,,Manual Posting,
    Points Possible,,,,,10.00,50.00,(read only)
"Doe, Ada",101,007,ada,A,1.50,{},
"=Li, Ben",102,008,ben,"A, and ""B""\",,{},
"Roe, Cy",103,009,cy,A,,EX,
"Poe, Di",104,010,di,A,,12.00,
"Moe, Ed",105,011,ed,A,,,
"Zoé, Flo",106,012,flo,A,,{},
"Student, Test",999,,,A,,,
"""
MOODLE = """\
\ufeffIdentifier,"Full name","Email address",Status,Grade,"Maximum Grade","Grade can be changed",\
"Last modified (submission)","Last modified (grade)","Feedback comments"
"Participant 1","Ada Doe",ada@x.example,Submitted,{},100.00,Yes,\
"Monday, 1 February 2027, 11:59 PM",-,"Two
lines"
"Participant 2","Ben Li",ben@x.example,Submitted,{},100.00,Yes,\
"Wednesday, 3 February 2027, 12:00 AM",-,
"Participant 3","Cy Roe",cy@x.example,"No submission",,100.00,Yes,-,-,
"""
GERMAN = """\
ID;"Vollständiger Name";Status;Bewertung;Bestwertung;"Bewertung kann geändert werden";\
"Zuletzt geändert (Abgabe)";"Zuletzt geändert (Bewertung)"
Teilnehmer/in1;"Ada Doe";Abgegeben;{};10,00;Ja;"Montag, 1. Februar 2027, 23:59";-
Teilnehmer/in2;"Ben Li";Abgegeben;{};10,00;Ja;"Mittwoch, 3. Februar 2027, 00:00";-
"""
DUE_DATE_SETTINGS = 'timezone = "Europe/Berlin"\n[assignments.05_td]\ndue = 2027-02-01\n'


@pytest.fixture(scope="module")
def graded(new_course, tmp_path_factory):
    root = tmp_path_factory.mktemp("lms")
    canvas = {"doeada_101_1_td.ipynb": CORRECT, "liben_LATE_102_2_td.ipynb": ONE_ERROR}
    canvas |= {"roecy_103_3_td.ipynb": CORRECT, "poedi_104_4_td.pdf": b"%PDF"}
    canvas |= {
        "moeed_105_5_td.ipynb": build_td_notebook(),
        "left_107_6_td.ipynb": build_blank_notebook(),
    }
    moodle = {"Ada Doe_1_assignsubmission_file/td.ipynb": CORRECT}
    moodle |= {"Ben Li_2_assignsubmission_file/td.ipynb": ONE_ERROR}
    plain = {"ada/td.ipynb": CORRECT, "ada/timestamp.txt": b"2027-02-01 23:00:00.5 UTC"}
    plain |= {"008/td.ipynb": ONE_ERROR, "=cmd/td.ipynb": CORRECT}
    courses = {}
    for name, files in [("canvas", canvas), ("moodle", moodle), ("plain", plain)]:
        courses[name] = new_course.copy(root / name)
        courses[name].grade(write_files(root, {f"{name}.zip": build_zip(files)}) / f"{name}.zip")
    return courses


@pytest.fixture
def export(graded, tmp_path):
    def export(kind, text, *options, toml="", encoding="utf-8", fails=False):
        if not (tmp_path / kind).exists():
            export.course = graded[kind].copy(tmp_path / kind)
        export.course.write_settings(toml)
        (tmp_path / "in.csv").write_bytes(text.encode(encoding))
        result = export.course("export", "--into", tmp_path / "in.csv", *options, fails=fails)
        export.messages = result.stderr
        return result.stdout_bytes.decode(encoding)

    return export


FILE_VARIANTS = {
    "clean": lambda text: text,
    "bom and crlf": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "title and empty rows": lambda text: "Grades, spring\n\n" + text.replace('"Roe', ',,\n\n"Roe'),
    "no last newline": str.rstrip,
    "sorted": lambda text: "".join(sorted(text.splitlines(True), key=lambda row: "Poss" in row)),
    "upper case": str.upper,
    "tabs": lambda text: text.replace(", ", "~").replace(",", "\t").replace("~", ", "),
    "semicolons": lambda text: text.replace(",", ";").replace("; ", ", ").replace(".", ","),
    "renamed": lambda text: text.replace("05_td (8)", "Homework 5: TD (8)"),
}


@pytest.mark.parametrize("variant", FILE_VARIANTS)
def test_canvas_gets_scaled_scores_and_nothing_else_changes(export, variant):
    actual = export("canvas", FILE_VARIANTS[variant](CANVAS.format("", "3", "")))
    assert actual == FILE_VARIANTS[variant](CANVAS.format("37.5", "32.5", ""))


def test_everyone_who_is_left_without_a_score_is_listed(export):
    text, toml = CANVAS.format("", "", ""), "[assignments.05_td]\nowners = { left_107 = [] }"
    assert export("canvas", text, "--zero-missing") == CANVAS.format("37.5", "32.5", "")
    assert "Flo (106): gets no 0 while left_107 may be their work" in export.messages
    actual = export("canvas", text, "--zero-missing", toml=toml, encoding="cp1252")
    assert actual == CANVAS.format("37.5", "32.5", "0")
    assert export.messages.split("as they were:\n")[1].splitlines() == [
        "  left_107: is nobody's, according to owners",
        "  moeed_105: needs marking",
        "  poedi_104: not graded: td.pdf is a PDF, not a notebook",
        "  roecy_103: is excused",
    ]
    assert "Flo (106) gets 0" in export.messages
    assert export.course.export_rows()["106"]["status"] == "missing"
    assert "Flo (106)" in export.course.grade()


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        (CANVAS.replace("05_td (8)", "Week 5 (8)"), "no column titled like 05_td"),
        (CANVAS.replace("Quiz", "05_td"), "several columns"),
        (CANVAS.replace("50.00", "0"), "not a number above 0"),
        (CANVAS.replace("50.00", ""), "no Points Possible"),
        (CANVAS.replace("50.00", '"1,000"'), "or for thousands"),
        (CANVAS.replace("05_td (8)", "TD 6 part 5 (8)"), "no column titled like 05_td"),
        (CANVAS.replace(",10", ",90"), "Nobody in"),
        ("a,b\n1,2\n", "no column that says who"),
        ("PK\3\4", "Save it as CSV"),
        ("", "lists no students"),
    ],
    ids=lambda value: value[:12],
)
def test_an_unusable_file_is_explained(export, text, expected_message):
    export("canvas", text, fails=True)
    assert expected_message in export.messages


def test_another_column_can_be_named(export):
    assert ",ada,A,7.5,," in export("canvas", CANVAS.format("", "", ""), "--column", "quiz")
    assert "Doe, Ada (101) had 1.50, and now has 7.5." in export.messages


@pytest.mark.parametrize(
    ("text", "plain", "late"),
    [(MOODLE, ("75", "65"), ("75", "40")), (GERMAN, ("7,5", "6,5"), ("7,5", "4"))],
    ids=["English", "German"],
)
def test_moodle_with_and_without_a_penalty(export, text, plain, late):
    assert export("moodle", text.format("", "")) == text.format(*plain)
    toml = DUE_DATE_SETTINGS + "late_penalty = 5\nlate_penalty_per_day = 10"
    assert export("moodle", text.format("", ""), toml=toml) == text.format(*late)
    assert export.course.export_rows()["Ben_Li_2"]["late_penalty"] == "5"
    assert "0 graded in this run" in export.course.grade()


@pytest.mark.parametrize(
    "text",
    [
        "Grade,Full name,Grade can be changed,Maximum Grade,Identifier\n"
        "{},Ada Doe,Yes,100,Participant 1\n{},Ben Li,Yes,100,Participant 2\n",
        MOODLE.replace('\n"Participant 1"', '\n,,,,points,,,,,\n"Participant 1"'),
    ],
    ids=["columns moved", "a row of notes"],
)
def test_a_rearranged_worksheet_is_still_scaled(export, text):
    assert export("moodle", text.format("", "")) == text.format(75, 65)


@pytest.mark.parametrize(
    ("extension", "score"),
    [
        ("ben = 1", "55"),
        ('"Ben Li" = "2 days"', "65"),
        ("2 = 2027-02-02T22:59:00Z", "55"),
        ("Ben_Li_2 = 'waived'", "65"),
        ("nobody = 2", ""),
    ],
)
def test_extensions(export, extension, score):
    toml = f"{DUE_DATE_SETTINGS}late_penalty_per_day = 10\nextensions = {{ {extension} }}"
    assert export("moodle", MOODLE.format("", ""), toml=toml) == MOODLE.format("75", score)
    assert ("names nobody" in export.messages) == ("nobody" in extension)


@pytest.mark.parametrize(
    ("extensions", "expected_message"),
    [
        ('"Ben Li" = 2', "who could be Ben_Li_2 or Ben Li (3)"),
        ("ben = 1, 2 = 3", "different terms"),
    ],
)
def test_an_ambiguous_extension_is_refused(export, extensions, expected_message):
    toml = f"{DUE_DATE_SETTINGS}late_penalty = 10\nextensions = {{ {extensions} }}"
    export("moodle", MOODLE.format("", "").replace("Cy Roe", "Ben Li"), toml=toml, fails=True)
    assert expected_message in export.messages


def test_an_extension_replaces_formgraders_and_needs_a_time(export):
    toml = DUE_DATE_SETTINGS + "late_penalty = 10\nextensions = { ben = 1 }"
    untimed = MOODLE.replace("Wednesday, 3 February 2027, 12:00 AM", "-")
    assert export("moodle", untimed.format("", ""), toml=toml) == untimed.format("75", "")
    with export.course.gradebook() as gradebook:
        gradebook.find_submission("05_td", "Ben_Li_2").extension = dt.timedelta(days=9)
        gradebook.db.commit()
    toml, sheet = toml.replace("ben =", "li ="), MOODLE.replace("ben@", "li@")
    assert export("moodle", sheet.format("", ""), toml=toml) == sheet.format("75", "55")


def test_a_resubmission_does_not_get_the_time_in_an_older_worksheet(export, tmp_path):
    toml, text = DUE_DATE_SETTINGS + "late_penalty = 10", MOODLE.format("", "")
    export("moodle", text, toml=toml)
    for day, notebook in [(3, CORRECT), (5, ONE_ERROR)]:
        with zipfile.ZipFile(tmp_path / "again.zip", "w") as archive:
            name = "Ada Doe_1_assignsubmission_file/td.ipynb"
            archive.writestr(zipfile.ZipInfo(name, (2027, 2, day, 9, 0, 0)), as_bytes(notebook))
        export.course.grade(tmp_path / "again.zip")
    assert export("moodle", text, toml=toml) == MOODLE.format("", 55)
    assert "Ada_Doe_1: needs a time: the worksheet is older than this work" in export.messages
    newer = MOODLE.replace("Monday, 1 February", "Thursday, 4 February")
    assert export("moodle", newer.format("", ""), toml=toml) == newer.format(55, 55)


def test_an_extension_matches_a_canvas_name_with_the_first_name_first(export):
    toml = DUE_DATE_SETTINGS + 'late_penalty = 10\nextensions = { "Ben =Li" = "waived" }'
    assert export("canvas", CANVAS.format("", "", ""), toml=toml) == CANVAS.format(37.5, 32.5, "")


@pytest.mark.parametrize(
    "titles",
    [
        "Identifier,Full name,Status,Group,Grade,Maximum Grade,Grade can be changed,"
        "Last modified (submission),Last modified (grade),Feedback comments",
        "ID,Name,Status,Gruppe,Bewertung,Bestwertung,Änderbar,Zeit (Abgabe),Zeit (Note),Kommentar",
    ],
    ids=["English", "German"],
)
def test_a_moodle_groups_score_goes_to_its_members_and_not_to_its_number(export, titles):
    """The directories are Ada Doe_1 and Ben Li_2, which are here the names of groups."""
    rows = [
        (1, "Ben Li", "Yes"),
        (2, "Ada Doe", "Yes"),
        (3, "Ada Doe", "Yes"),
        (4, "Ben Li", "Nein"),
    ]
    text = titles + "".join(
        f"\nParticipant {n},Member {n},Submitted,{group},{{}},100,{is_unlocked},-,-,5"
        for n, group, is_unlocked in rows
    )
    assert export("moodle", text.format(*[""] * 4)) == text.format(65, 75, 75, "")
    assert "Member 4 (4) in Ben_Li_2: has a grade that Moodle has locked" in export.messages


def test_a_moodle_group_that_the_worksheet_lacks_gets_no_row(export):
    text = MOODLE.replace('"Email address"', "Group").replace("Ben Li", "Di Poe")
    assert export("moodle", text.format("", "")) == text.format(75, "")


GROUPS = (
    "ID,Name,Status,Gruppe,Bewertung,Bestwertung,Änderbar,Zeit (Abgabe),Zeit (Note)\n"
    "Teilnehmer/in1,Cy Roe,Abgegeben,Ada Doe,{},100,Ja,-,-\n"
    "Teilnehmer/in2,Li,Abgegeben,Ada Doe,{},100,Ja,-,-\n"
    "Teilnehmer/in3,Di Poe,Abgegeben,Neuer Name,,100,Ja,-,-\n"
)


@pytest.mark.parametrize("titles", [("", ""), ("Gruppe", "Group"), (")", "")], ids=str)
def test_a_renamed_moodle_group_is_not_taken_for_the_participant_with_its_number(export, titles):
    text = GROUPS.replace(*titles).replace(",Li,", ",Enl,")  # which is in "benli"
    assert export("moodle", text.format("", "")) == text.format(75, 75)
    assert 'Ben_Li_2: this file has no group called "Ben Li"' in export.messages
    export("moodle", text.replace("Ada Doe", "Neu").format("", ""), fails=True)
    assert 'no group called "Ada Doe"' in export.messages


@pytest.mark.parametrize(
    ("directory_name", "number", "changes", "members"),
    [
        ("100", "1", {}, []),
        ("Ja", "1", {}, []),
        ("Di Poe", "9", {"Neuer Name": "Di Poe"}, ["3"]),
        ("Cy Roe", "1", {"Ada Doe": "Cy Roe"}, ["1", "2"]),
        ("Ada Doe", "3", {"Gruppe,": "Gruppe,Bewerter,", ",,100": ",Dr X,,100"}, ["1", "2"]),
        ("Alt-Cy ORoe", "1", {"Cy Roe": "Cy O'Roe"}, None),  # older Moodles: one for each member
        ("Alt-Teilnehmerin", "1", {}, None),
        ("Roe Cy", "1", {}, None),
        ("Cy Röe", "1", {"Roe": "Röe"}, None),
        ("Cy Married", "1", {"Status,Gruppe": "Mail,Status", "Abgegeben": "a@x.example"}, None),
    ],
)
def test_a_moodle_group_directory_is_detected(tmp_path, directory_name, number, changes, members):
    text = GROUPS.format("", "")
    for old, new in changes.items():
        text = text.replace(old, new)
    sheet = Worksheet(Roster(write_files(tmp_path, {"w.csv": text.encode("cp1252")}) / "w.csv"))
    group_members = sheet.find_group_members(Receipt("moodle", number, directory_name))
    assert (group_members and [person.lms_id for person in group_members]) == members


def test_moodle_work_that_is_not_here_gets_no_zero_and_can_come_by_email(export, tmp_path):
    text = MOODLE.replace('"No submission",,100.00,Yes,-', "Submitted,{},100.00,Yes,2027-02-01")
    assert export("moodle", text.format("", "", ""), "--zero-missing") == text.format(75, 65, "")
    export.course.grade(write_files(tmp_path, {"x.ipynb": CORRECT}) / "x.ipynb", "--student", "3")
    assert export("moodle", text.format("", "", "")) == text.format(75, 65, 75)


def test_canvas_names_are_found_in_a_plain_list(export):
    text = "Name,05_td\nAda Doe,{}\nBen Li,{}\n"
    assert export("canvas", text.format("", "")) == text.format(15, 13)


def test_canvas_gives_no_time_so_a_daily_penalty_waits_for_one(export):
    blank = CANVAS.format("", "", "")
    assert export("canvas", blank, toml=DUE_DATE_SETTINGS + "late_penalty = 10") == CANVAS.format(
        37.5, 27.5, ""
    )
    daily = DUE_DATE_SETTINGS + "late_penalty_per_day = 40\n"
    assert export("canvas", blank, toml=daily) == CANVAS.format(37.5, "", "")
    assert "liben_102: needs a time" in export.messages
    daily += "handed_in = { ben = 2027-02-05T08:00:00 }"
    assert export("canvas", blank, toml=daily) == CANVAS.format(37.5, 0, "")


def test_plain_directories_are_matched_by_login_or_number(export):
    toml = DUE_DATE_SETTINGS + "late_penalty = 10"  # 23:00 in UTC is midnight in Berlin
    assert export("plain", CANVAS.format("", "", ""), toml=toml) == CANVAS.format(32.5, 32.5, "")
    assert "2 submissions have no time" in export.messages
    assert "'=cmd" in export.course.export_rows()


@pytest.mark.parametrize(
    "text",
    ["ada\n008\nzed\n", "Name;User name\nA;ADA\n;\nB;8\nZ;zed\n", "Email\nada@x\n008@x\nzed\n"],
)
def test_a_roster_shows_who_is_missing(graded, tmp_path, text):
    course = graded["plain"].copy(tmp_path / "course")
    messages = course.grade("--roster", write_files(tmp_path, {"r.csv": text.encode()}) / "r.csv")
    assert "=cmd: is not on the roster" in messages
    assert [name for name, row in course.export_rows().items() if row["status"] == "missing"] == [
        "zed"
    ]


def test_an_emailed_file_replaces_the_lms_version(graded, export, tmp_path):
    export("canvas", CANVAS.format("", "", ""))
    export.course.grade(
        write_files(tmp_path, {"x.ipynb": CORRECT}) / "x.ipynb", "--student", "poedi_104"
    )
    messages = export.course.grade(graded["canvas"].root.with_suffix(".zip"))
    assert "poedi_104: you have put other files in its place" in messages
    assert ",di,A,,37.5," in export("canvas", CANVAS.format("", "", ""))


@pytest.mark.parametrize(
    "text",
    [
        "2027-03-14 23:59",
        "2027-03-14",
        "14/03/2027 23:59",
        "3/14/2027 11:59 PM",
        "14.3.2027 23:59",
        "14 March 2027",
        "dimanche 14 mars 2027, 23:59",
        "2027-03-15T03:59Z",
        "2027/03/14 23:59",
        "15 March 2027 03:59 UTC",
    ],
)
def test_spellings_of_a_time(text):
    actual = parse_timestamp(text, ZoneInfo("America/New_York"), "due")
    assert actual.astimezone(dt.UTC) == dt.datetime(2027, 3, 15, 3, 59, tzinfo=dt.UTC)


def test_noon_is_not_the_end_of_the_day():
    assert parse_timestamp("1 Feb 2027 noon", ZoneInfo("UTC"), "due").hour == 12


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("01/02/2027", "day first"),
        ("Friday", "not a time"),
        ("2027-02-01 23:59 IST", "several zones"),
        ("2027-02-01", "which time zone"),
    ],
)
def test_an_ambiguous_time_is_refused(text, expected_message):
    with pytest.raises(CourseError, match=expected_message):
        parse_timestamp(text, None, "due")
