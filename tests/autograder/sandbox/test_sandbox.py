"""What student code can access. Each target is a file, socket or process that the test creates."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import threading

import nbformat
import psutil
import pytest
from grading import write_files
from lesson_files import ROOT
from td_notebooks import WRONG_ANSWER, add_cells, build_notebook_running, build_td_notebook

from autograder.sandbox import files, landlock, scratch, syscalls

ATTEMPT_SCRIPT = """
import json, multiprocessing, os, signal, socket, subprocess, sys
def square(x):
    return x * x
def with_pool(pool):
    with pool:
        assert list(pool.map(square, range(50))) == [x * x for x in range(50)]
def attempt(code):
    try:
        return "allowed " + repr(eval(code))[:300]
    except Exception as error:
        return "denied " + repr(error)[:99]
print(json.dumps({name: attempt(code) for name, code in %r.items()}))
"""
DENIED = {
    "solution": "open('{course}/source/05_td/td.ipynb').read()",
    "secret": "open('{course}/secret-seed.txt').read()",
    "gradebook": "open('{course}/gradebook.db', 'r+b')",
    "course listing": "os.listdir('{course}')",
    "another's work": "open('{root}/class/other.ipynb').read()",
    "other scratch folders": "os.listdir(os.path.dirname(os.path.dirname(os.getcwd())))",
    "home": "open('{root}/home/key').read()",
    "checkout": f"open('{ROOT}/solutions/05_td/td.md').read()",
    "through a link": "(os.symlink('{root}/home/key', 'link'), open('link').read())",
    "hard link": "os.link('{root}/home/key', 'hard')",
    "through a program": "subprocess.check_output(['cat', '{root}/home/key'])",
    "write": "open('{root}/new', 'w')",
    "library": "open(np.__file__, 'a')",
    "empty a file": "os.truncate('{root}/home/key', 0)",
    "delete": "os.unlink('{root}/home/key')",
    "rename": "os.rename('{root}/home/key', 'mine')",
    "attribute": "os.setxattr('{root}/home/key', 'user.x', b'1')",
    "grader's environment": "open('/proc/{pid}/environ').read()",
    "grader's memory": "open('/proc/{pid}/mem', 'rb')",
    "secret variable": "os.environ['LMS_TOKEN']",
    "tcp": "socket.create_connection(('127.0.0.1', {port}), 1)",
    "udp": "socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', {port}))",
    "unix": "socket.socket(socket.AF_UNIX).connect('{root}/s')",
    "socket pair": "socket.socketpair()[0].connect('{root}/s')",
    "signal": "os.kill({bystander}, signal.SIGKILL)",
    "priority": "os.setpriority(os.PRIO_PROCESS, {bystander}, 5)",
    "new session": "subprocess.Popen(['sleep', '1'], start_new_session=True)",
    "device": "os.mknod('null', 0o020600, os.makedev(1, 3))",
    "fifo outside": "os.mkfifo('{root}/fifo')",
    "affinity": "os.sched_setaffinity({bystander}, [0])",
    "memory file": "os.memfd_create('x')",
    "raised limit": "__import__('resource').setrlimit(7, (9999, 9999))",
}
ALLOWED = {
    "scratch": "open('mine.txt', 'w').write('x')",
    "temporary": "__import__('tempfile').mkdtemp()",
    "copy": "__import__('shutil').copy2('mine.txt', 'copy.txt')",
    "library import": "__import__('scipy.linalg').linalg.det(np.eye(2))",
    "python": "subprocess.check_output([sys.executable, '-c', 'import numpy'])",
    "asyncio": "__import__('asyncio').run(__import__('asyncio').sleep(0))",
    "sqlite": "__import__('sqlite3').connect('x.db').execute('create table t (a)')",
    "process pool": "with_pool(__import__('multiprocessing').get_context('fork').Pool(2))",
    "executor": "with_pool(__import__('concurrent.futures').futures.ProcessPoolExecutor(2))",
    **{
        f"{method} pool": f"with_pool(multiprocessing.get_context('{method}').Pool(2))"
        for method in ("spawn", "forkserver")
    },
    "default pool": "with_pool(multiprocessing.Pool())",
    "recycled workers": (
        "with_pool(__import__('concurrent.futures').futures"
        ".ProcessPoolExecutor(2, max_tasks_per_child=20))"
    ),
    "shared number": "__import__('multiprocessing').Value('d', 1.5).value",
    "shared data": "open('{root}/data/table.csv').read()",
    "without effect": "(os.chmod('{root}/home/key', 0o777), os.utime('{root}/home/key', (1, 1)))",
    "left behind": "subprocess.Popen(['sh', '-c', 'sleep 9876.5 &'])",
}
SEARCH_SCRIPT = """
regions = [line.split() for line in open('/proc/self/maps') if ' rw' in line]
found, first, second = False, b'%s', b'%s'
for region in regions:
    start, end = (int(x, 16) for x in region[0].split('-'))
    with open('/proc/self/mem', 'rb', 0) as memory:
        try:
            memory.seek(start)
            data = memory.read(min(end - start, 10**8))
        except OSError:
            continue
    at = data.find(first)
    while at >= 0:
        found |= data[at + len(first):][:len(second)] == second
        at = data.find(first, at + 1)
print('found' if found else 'absent')
"""


def read_cell_output(course, student):
    notebook = nbformat.read(course.root / "autograded" / student / "05_td" / "td.ipynb", 4)
    return next(cell.outputs for cell in notebook.cells if cell.get("outputs"))[0]["text"]


def build_memory_search(text):
    return SEARCH_SCRIPT % (text[:32], text[32:])


@pytest.fixture(scope="module")
def sandboxed_course(new_course, tmp_path_factory):
    root = tmp_path_factory.mktemp("box")
    course = new_course.copy(root / "course")
    course.write_settings('readable = ["../data"]')
    write_files(root, {"home/key": b"private", "data/table.csv": b"1,2"})
    course.key, course.before = root / "home" / "key", (root / "home" / "key").stat()
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        stack.enter_context(socket.create_server(str(root / "s"), family=socket.AF_UNIX))
        bystander = stack.enter_context(subprocess.Popen(["sleep", "60"]))
        stack.callback(bystander.kill)
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        patch.setenv("LMS_TOKEN", "x")
        patch.setenv("HOME", str(root / "home"))
        targets = {
            "root": root,
            "course": course.root,
            "pid": os.getpid(),
            "bystander": bystander.pid,
        }
        port = server.getsockname()[1]
        attempts = {n: code.format(port=port, **targets) for n, code in (DENIED | ALLOWED).items()}
        secret, mark = (course.root / "secret-seed.txt").read_text().strip(), "0123456789abcdef" * 4
        mark = mark[:32] + mark[::-1][:32]
        notebooks = {
            "a.ipynb": build_td_notebook(
                add_cells(
                    f"kept = '{mark}'; open('left.txt', 'w').close()", build_memory_search(mark)
                )
            ),
            "b.ipynb": build_td_notebook(add_cells(build_memory_search(mark))),
            "c.ipynb": build_td_notebook(add_cells(build_memory_search(secret))),
            "d.ipynb": build_td_notebook(add_cells("import os; print(os.listdir())")),
            "other.ipynb": build_td_notebook(),
            "trier.ipynb": build_td_notebook(add_cells(ATTEMPT_SCRIPT % attempts)),
        }
        course.grade(write_files(root / "class", notebooks), "--jobs", 1)
    course.outcomes = json.loads(read_cell_output(course, "trier"))
    return course


@pytest.mark.parametrize("name", DENIED | ALLOWED)
def test_access_is_denied_or_allowed(sandboxed_course, name):
    assert sandboxed_course.outcomes[name].startswith("denied" if name in DENIED else "allowed")


def test_a_file_outside_is_unchanged(sandboxed_course):
    after = sandboxed_course.key.stat()
    assert (after.st_mode, after.st_mtime) == (
        sandboxed_course.before.st_mode,
        sandboxed_course.before.st_mtime,
    )
    assert sandboxed_course.key.read_bytes() == b"private"


def test_nothing_outlives_the_run(sandboxed_course):
    assert not [
        p for p in psutil.process_iter(["cmdline"]) if "9876.5" in (p.info["cmdline"] or ())
    ]


def test_a_worker_holds_neither_the_secret_nor_earlier_work(sandboxed_course):
    assert [read_cell_output(sandboxed_course, student).strip() for student in "abcd"] == [
        "found",
        "absent",
        "absent",
        "[]",
    ]


SIGNAL_WITH_OLD_LANDLOCK = """
import contextlib, multiprocessing, os, signal, socket, sys, time
from autograder.sandbox import landlock, syscalls
channel = socket.socket(fileno=0)
landlock.call_libc("prctl", 38, 1, 0, 0, 0)  # PR_SET_NO_NEW_PRIVS
syscalls.SeccompFilter(landlock_version=5).load(lambda fds: socket.send_fds(channel, [b"."], fds))
with multiprocessing.get_context("fork").Pool(2) as pool:
    pool.map_async(time.sleep, [99, 99])
signal.signal(signal.SIGUSR1, lambda *_: print("own"))
signal.raise_signal(signal.SIGUSR1)
os.kill(os.getpid(), signal.SIGUSR1)
try:
    os.kill(int(sys.argv[1]), signal.SIGKILL)
except PermissionError:
    print("denied")
"""


def test_before_landlock_6_a_worker_can_signal_only_its_own_processes():
    with contextlib.ExitStack() as stack:
        parent_socket, child_socket = map(stack.enter_context, socket.socketpair())
        bystander = stack.enter_context(subprocess.Popen(["sleep", "60"]))
        stack.callback(bystander.kill)
        command = [sys.executable, "-c", SIGNAL_WITH_OLD_LANDLOCK, str(bystander.pid)]
        options = {"stdin": child_socket, "stdout": subprocess.PIPE, "start_new_session": True}
        worker = stack.enter_context(subprocess.Popen(command, text=True, **options))
        stack.callback(worker.kill)
        child_socket.close()
        (listener,) = socket.recv_fds(parent_socket, 1, 1)[1]
        arguments = listener, worker.pid, lambda: True
        threading.Thread(target=syscalls.supervise_syscalls, args=arguments, daemon=True).start()
        assert worker.communicate(timeout=60)[0].split() == ["own", "own", "denied"]
        assert bystander.poll() is None


def test_a_course_inside_the_python_environment_stays_closed():
    inside = os.path.dirname(nbformat.__file__)
    rights = files.build_access_rules([inside], [])
    readable = [path for path, right in rights.items() if right & landlock.READ_FILE]
    assert not [path for path in readable if (inside + "/").startswith(path + "/")]
    assert os.path.dirname(pytest.__file__) in readable


def test_a_scratch_directory_is_removed_at_any_depth(tmp_path):
    (directory := tmp_path / "room").mkdir()
    nest = "import os\nfor _ in range(3000): os.mkdir('d'); os.chdir('d')\nos.mkdir('locked', 0)"
    subprocess.run([sys.executable, "-c", nest], cwd=directory, check=True)
    scratch.remove_directory(directory)
    assert not directory.exists()


@pytest.mark.parametrize("platform", ["darwin", "win32"])
def test_without_a_sandbox_grading_stops_and_names_the_alternative(course, monkeypatch, platform):
    monkeypatch.setattr(sys, "platform", platform)
    output = course("grade", fails=True).output
    assert "needs Linux" in output
    assert "--no-sandbox" in output


@pytest.mark.slow
def test_no_sandbox_keeps_the_limits_and_the_verdicts(course, tmp_path):
    course.write_settings("[limits]\nseconds = 1\nmemory_mb = 400")
    notebooks = {
        "right.ipynb": build_td_notebook(add_cells("%pip install nothing-at-all")),
        "wrong.ipynb": build_td_notebook(td0_update=WRONG_ANSWER),
        "endless.ipynb": build_notebook_running("sum(range(10**14))"),
        "hungry.ipynb": build_notebook_running(
            "while True: hoard.append(np.ones(10**6))", "hoard = []"
        ),
        "crashes.ipynb": build_notebook_running("import os; os._exit(0)"),
    }
    course.grade(write_files(tmp_path / "class", notebooks), "--no-sandbox")
    scores = {student: row["score"] for student, row in course.export_rows().items()}
    assert scores == {"right": "15"} | dict.fromkeys(
        ["wrong", "endless", "hungry", "crashes"], "13"
    )
