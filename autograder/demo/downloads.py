"""A synthetic class as Canvas or Moodle would give it: the submissions, and the grade file."""

import datetime as dt
import json
import random
from collections.abc import Iterator
from typing import Any

from autograder.demo.students import generate_notebook
from autograder.storage import build_zip

LESSON, DUE = "05_td", dt.datetime(2027, 2, 1, 23, 59)
FIRST_ID = 1000
# An unusual loop with a helper function, which two students both submit.
COPIED_ANSWER = """\
def pick(row, eps, gen):
    order = gen.permutation(len(row))
    ranked = sorted(order, key=lambda i: row[i], reverse=True)
    if not gen.random() >= eps:
        return int(order[0])
    return int(ranked[0])

def sarsa_loop(env, Q, episodes, alpha, epsilon, gamma, rng):
    played = 0
    while played != episodes:
        now = env.reset()[0]
        move, over = pick(Q[now], epsilon, rng), False
        while not over:
            step = env.step(move)
            plan = pick(Q[step[0]], epsilon, rng)
            sarsa_update(Q, now, move, step[1], step[0], plan, step[2], alpha, gamma)
            now, move, over = step[0], plan, any(step[2:4])
        played += 1"""


def generate_students(student_count: int) -> Iterator[tuple[int, dict[str, bytes], bool]]:
    """Yield (number, files, is_late) for `student_count` students. The first 11 are edge cases."""
    rng = random.Random(0)
    for number in range(1, student_count + 1):
        notebook = generate_notebook(LESSON, rng, f"student {number}")
        yield number, _build_submission_files(number, notebook), number % 17 == 0


def build_canvas_download(student_count: int) -> tuple[bytes, bytes]:
    """Return Canvas's submissions zip and grades CSV for `student_count` students."""
    files: dict[str, bytes] = {}
    rows = [
        "Student,ID,SIS User ID,SIS Login ID,Section,Quiz 1 (71),05_td (72)",
        "    Points Possible,,,,,10.00,100.00",
    ]
    for number, student_files, is_late in generate_students(student_count):
        prefix = f"synthetic{number:03}{'_LATE' * is_late}_{FIRST_ID + number}"
        files |= {
            f"{prefix}_{9000 + number}_{name}": content for name, content in student_files.items()
        }
        excused = "EX" * (number == 12)
        rows.append(
            f'"Synthetic, {number:03}",{FIRST_ID + number},{number:07},syn{number},A,8.50,{excused}'
        )
    return build_zip(files), "\n".join([*rows, ""]).encode()


def build_moodle_download(student_count: int) -> tuple[bytes, bytes]:
    """Return Moodle's submissions zip and grading worksheet for `student_count` students."""
    files: dict[str, bytes] = {}
    rows = [
        '\ufeffIdentifier,"Full name",Status,Grade,"Maximum Grade","Grade can be changed",'
        '"Last modified (submission)","Last modified (grade)","Feedback comments"'
    ]
    for number, student_files, is_late in generate_students(student_count):
        directory = f"Synthetic {number:03}_{FIRST_ID + number}_assignsubmission_file"
        files |= {f"{directory}/{name}": content for name, content in student_files.items()}
        time = f"{DUE + dt.timedelta(hours=30 if is_late else -3):%A, %d %B %Y, %I:%M %p}"
        status, time = ("Submitted", time) if student_files else ("No submission", "-")
        rows.append(
            f'"Participant {FIRST_ID + number}","Synthetic {number:03}",'
            f'{status},,100.00,Yes,"{time}",-,'
        )
    return build_zip(files), "\n".join([*rows, ""]).encode()


def _build_submission_files(number: int, notebook: dict[str, Any]) -> dict[str, bytes]:
    cells = {cell["id"]: cell for cell in notebook["cells"]}
    signature = "def td0_update(V, s, r, s_next, done, alpha, gamma):\n"
    match number:
        case 1:
            return {"td.pdf": b"%PDF-1.7 synthetic"}
        case 2:
            return {"td.ipynb": json.dumps(notebook).encode()[:5000]}
        case 3:
            return {}
        case 4:
            notebook["cells"] = [cell | {"metadata": {}, "id": ""} for cell in notebook["cells"]]
        case 5:
            notebook["cells"].append(cells["td0_update"])
        case 6:
            cells["td0_update"]["source"] = (
                signature + "    while True:\n        print('stuck' * 99)"
            )
        case 7:
            cells["td0_update"]["source"] = signature + "    V[s] += alpha * (r - V[s]"
        case 8:
            cells["td0_update"]["source"] = "td0_update = rl.td.td0_update"
        case 9:
            return {"homework.zip": build_zip({"td (1).ipynb": json.dumps(notebook).encode()})}
        case 10:
            cells["sarsa_loop"]["source"] = COPIED_ANSWER
        case 11:
            cells["sarsa_loop"]["source"] = COPIED_ANSWER.replace("pick", "choose").replace(
                "now", "here"
            )
    return {"td.ipynb": json.dumps(notebook).encode()}
