"""`rlcourse check` and the grader reach the same verdict on the same notebook."""

import re
import shutil
import socket
import textwrap

import pytest
from click.testing import CliRunner
from grading import write_files
from td_notebooks import (
    TD0_BODY,
    TD0_SIGNATURE,
    add_cells,
    build_notebook_running,
    build_td_notebook,
)

from rlcourse.cli import main

PRELUDE = """\
import concurrent.futures as futures, multiprocessing as mp, os, pathlib, subprocess, sys, tempfile
finished = []
def square(x):
    return x * x
def put_square(queue, x):
    queue.put(x * x)
"""
ORDINARY_CODE = {
    "start methods": """
        for method in (None, "fork", "spawn", "forkserver"):
            context = mp.get_context(method)
            with context.Pool(2) as pool:
                assert pool.map(square, [2, 3]) == [4, 9]
            with futures.ProcessPoolExecutor(2, context) as executor:
                assert list(executor.map(square, [2, 3])) == [4, 9]
    """,
    "chosen start method": """
        mp.set_start_method("spawn", force=True)
        queue = mp.Queue()
        mp.Process(target=put_square, args=(queue, 3)).start()
        assert queue.get() == 9
    """,
    "manager": """
        with mp.Pool(2) as pool, mp.Manager() as manager:
            queue, table = manager.Queue(), manager.dict(large="x" * 10**6)
            pool.starmap(put_square, [(queue, 2), (queue, 3)])
            assert (queue.get() + queue.get(), len(table["large"])) == (13, 10**6)
    """,
    "shared memory": """
        from multiprocessing.shared_memory import SharedMemory
        created = SharedMemory(create=True, size=8)
        created.buf[0] = 7
        attached = SharedMemory(created.name)
        assert attached.buf[0] == 7
        created.unlink()
    """,
    "many open files": "for file in [open(os.devnull) for _ in range(500)]: file.close()",
    "scheduling": "os.nice(1); os.sched_setaffinity(0, os.sched_getaffinity(0)); os.getpgid(0)",
    "temporary file": """
        path = pathlib.Path(tempfile.gettempdir(), "q.npy")
        np.save(path, np.ones(2))
        assert np.load(path).sum() == 2
    """,
    "own file": "np.savetxt('q.txt', [1]); assert np.loadtxt('q.txt') == 1",
    "files handed in": "import mine; assert open('data/n.txt').read() == mine.TEXT",
    "system information": """
        import getpass, platform, psutil, uuid, zoneinfo
        getpass.getuser(), platform.platform(), uuid.uuid1(), zoneinfo.ZoneInfo("Europe/Paris")
        psutil.Process().memory_info(), psutil.virtual_memory(), psutil.cpu_count()
    """,
    "subprocess": "subprocess.run([sys.executable, '-c', '1'], check=True, timeout=60)",
    "deferred annotations": """
        from typing import TYPE_CHECKING
        if TYPE_CHECKING:
            from numpy.typing import NDArray
        import dataclasses
        table: NDArray = np.zeros(2)
        @dataclasses.dataclass
        class Agent:
            Q: NDArray
        def identity(V: NDArray) -> Undefined:
            return V
        assert identity(Agent(table)).Q is table
    """,
    "lazy import": "lazy import fractions\nassert fractions.Fraction(1, 2) == 0.5",
    "unknown private exercise": "rl.check(square)",
}
OWN_FILES = {"mine.py": b"TEXT = '1'", "data/n.txt": b"1"}


@pytest.fixture(scope="module")
def released(new_course, tmp_path_factory):
    course = new_course.copy(tmp_path_factory.mktemp("verdicts") / "course")
    course.write_settings("[limits]\ndisk_mb = 3\n[limits.05_td.td0_update]\nseconds = 1")
    course("release")
    return course


def run_check_and_grader(course, directory, files):
    """Return the output of `rlcourse check`, its score, and the grader's score."""
    shutil.copytree(course.root / "release" / "05_td", directory)
    path = write_files(directory, files) / "td.ipynb"
    output = CliRunner().invoke(main, ["check", str(path)], catch_exceptions=False).output
    course.grade(write_files(directory.with_name("upload"), files), "--student", "ana", "--jobs", 1)
    return output, re.search(r"total +(\d+)/", output)[1], course.export_rows()["ana"]["score"]


def test_ordinary_code_passes_in_both(released, tmp_path):
    cells = [
        f"{textwrap.dedent(source)}\nfinished.append({name!r})"
        for name, source in ORDINARY_CODE.items()
    ]
    answer = f"{TD0_SIGNATURE}    assert finished == {list(ORDINARY_CODE)}\n{TD0_BODY}"
    files = OWN_FILES | {
        "td.ipynb": build_td_notebook(add_cells(PRELUDE, *cells), td0_update=answer)
    }
    output, *scores = run_check_and_grader(released, tmp_path / "work", files)
    assert scores == ["15", "15"], output + released("show", "ana").output
    for text in (output, released("show", "ana").output):
        assert text.count("went on after") == 1, text  # the private exercise
    assert "hand them in too: data/n.txt, mine.py\n" in output


def test_what_the_sandbox_denies_fails_in_both(released, tmp_path):
    write_files(tmp_path, {"outside.txt": b"1"})
    with socket.create_server(("127.0.0.1", 0)) as server:
        denied = [
            f"open('{tmp_path}/outside.txt').read()",
            "open('../outside.txt').read()",
            f"np.loadtxt('{tmp_path}/work/data/n.txt')",
            f"np.save(f'{tmp_path}/q{{1}}.npy', 1)",
            f"socket.create_connection({server.getsockname()})",
            f"socket.socket().connect({server.getsockname()})",
        ]
        cells = [f"allowed.append([{source}])" for source in denied]
        notebook = build_td_notebook(
            add_cells("import socket\nallowed = []", *cells),
            td0_update=f"{TD0_SIGNATURE}    allowed[0]\n{TD0_BODY}",
        )
        files = OWN_FILES | {"td.ipynb": notebook}
        output, *scores = run_check_and_grader(released, tmp_path / "work", files)
    assert scores == ["13", "13"], output
    assert output.count("went on after") == len(denied)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("import time; time.sleep(0.04)", "still running after 1 s"),
        ("open(f'{np.random.rand()}', 'wb').write(bytes(10**5))", "wrote more than 3 MB"),
    ],
)
def test_check_applies_the_limits_of_the_course(released, tmp_path, source, reason):
    files = {"td.ipynb": build_notebook_running(source)}
    output, *scores = run_check_and_grader(released, tmp_path / "work", files)
    assert scores == ["13", "13"]
    assert reason in output
