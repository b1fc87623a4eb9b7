"""What figure cells and widgets show when a learner's function is wrong, raises or never ends."""

import base64
import io
import re
import sys
import threading

import matplotlib.pyplot as plt
import numpy as np
import pytest
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from lesson_files import LESSONS, get_answer_cells, load_notebook
from matplotlib.colors import to_rgb
from PIL import Image
from traitlets.config import Config

import rlcourse as rl
from rlcourse.core.messages import Feedback
from rlcourse.core.training import interpreter
from rlcourse.course import monitor
from rlcourse.lessons.registry import EXERCISES
from rlcourse.plots.display import WARNING_COLOUR

Q_LEARNING = """
def q_learning_update(Q, s, a, r, s_next, done, alpha, gamma):
    Q[s, a] += alpha * ((r if done else r + gamma * {}) - Q[s, a])
"""
CORRECT, WRONG = (Q_LEARNING.format(term) for term in ("Q[s_next].max()", "Q[s_next, a]"))
EXPERIMENT = "rl.td.q_learning(rl.envs.cliff_walking(), update=q_learning_update, episodes=20{})"
FIGURE = f"rl.plots.learning_curves([{EXPERIMENT.format('')}])\nrl.plots.show('It nears −50.')"
WARNING = "Drawn from q_learning_update, which fails its check: run rl.check(q_learning_update)."

# Each widget cell that passes the learner's functions to a widget that calls them directly.
WIDGET_CELLS = [
    pytest.param(lesson, source, name, id=f"{widget}-{name}")
    for lesson in LESSONS
    for cell in load_notebook(lesson).cells
    if cell.cell_type == "code"
    for widget, arguments in re.findall(r"^rl\.widgets\.\w+\.(\w+)\((.*)\)$", cell.source, re.M)
    if widget != "blackjack_control"  # it runs an experiment
    for source in [re.sub(r"rl\.require.*", "", cell.source)]
    for name in arguments.split(", ")
    if name in EXERCISES
]


class Notebook:
    """An IPython shell that records what each cell shows."""

    def __init__(self, shell):
        self.shell, self.error_lines = shell, []
        shell.kernel = None  # the library displays figures only where the shell has a kernel
        shell._showtraceback = lambda _, __, lines: self.error_lines.extend(lines)

    def run_cell(self, source):
        self.error_lines.clear()
        with capture_output() as captured:
            result = self.shell.run_cell(source, store_history=True)
        self.figures = [output.data for output in captured.outputs if "image/png" in output.data]
        self.error, self.printed = "\n".join(self.error_lines), captured.stdout
        return result.result

    def load_model_answers(self, lesson):
        cells = load_notebook(lesson, "solutions")
        self.run_cell(next(cell.source for cell in cells.cells if cell.cell_type == "code"))
        answers = [c.source for c in get_answer_cells(cells).values() if c.cell_type == "code"]
        self.run_cell("\n".join(answers))


@pytest.fixture(scope="module")
def shell():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # the shell replaces it
        shell = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))
        yield shell
        InteractiveShell.clear_instance()


@pytest.fixture
def notebook(shell):
    notebook = Notebook(shell)
    notebook.run_cell("import numpy as np\nimport rlcourse as rl")
    return notebook


@pytest.fixture
def short_timeout(monkeypatch):
    monkeypatch.setattr(monitor, "TIMEOUT_SECONDS", 0.05)
    monkeypatch.setattr(monitor, "POLL_SECONDS", 0.01)


def has_banner(figure):
    pixels = np.array(Image.open(io.BytesIO(base64.b64decode(figure["image/png"]))).convert("RGB"))
    return (pixels == np.round(255 * np.array(to_rgb(WARNING_COLOUR)))).all(axis=-1).sum() > 2000


def test_direct_calls_have_the_timeout_of_an_experiment():
    assert monitor.TIMEOUT_SECONDS == interpreter.RULE_TIMEOUT_SECONDS


def test_a_figure_is_marked_only_while_its_answer_fails(notebook):
    notebook.run_cell(WRONG)
    notebook.run_cell(FIGURE)
    (figure,) = notebook.figures
    assert has_banner(figure)
    assert f'alt="✗ {WARNING}' in figure["text/html"]

    notebook.run_cell(EXPERIMENT.format(""))  # it shows no figure, and must not mark the next
    for source in ("rl.plots.panels()\nrl.plots.show('It nears −50.')", CORRECT + FIGURE):
        notebook.run_cell(source)
        (figure,) = notebook.figures
        assert not has_banner(figure)
        assert figure["text/plain"] == "It nears −50."


def test_a_rule_that_is_no_exercise_is_not_marked(notebook):
    notebook.run_cell((WRONG + FIGURE).replace("q_learning_update", "my_variant"))
    assert notebook.figures[0]["text/plain"] == "It nears −50."


def test_a_script_marks_its_figure(monkeypatch):
    monkeypatch.setattr(InteractiveShell, "_instance", None)
    monkeypatch.setattr(plt, "show", lambda: None)
    exec(WRONG + FIGURE, {"rl": rl})
    assert "fails its check" in plt.gcf().texts[-1].get_text()


def test_a_widget_of_results_stays_marked_when_it_is_redrawn(notebook):
    replay = f"rl.widgets.td.replay([{EXPERIMENT.format(', history=True')}])"
    widget = notebook.run_cell(WRONG + replay)
    widget.controls["step"].value = 3
    assert WARNING in widget.caption
    assert has_banner(widget._repr_mimebundle_())


def test_a_widget_that_runs_experiments_follows_the_current_answer(notebook):
    draw = f"def draw(figure, n):\n    {EXPERIMENT.format('')}\n    return 'Drawn.'\n"
    widget = notebook.run_cell(f"{WRONG}{draw}rl.widgets.Explorer(draw, n=[1, 2])")
    assert WARNING in widget.caption
    notebook.run_cell(CORRECT)
    widget.controls["n"].value = 2
    assert widget.caption == "Drawn."


@pytest.mark.parametrize(("lesson", "source", "name"), WIDGET_CELLS)
def test_every_widget_explains_an_endless_or_raising_answer(
    notebook, monkeypatch, lesson, source, name
):
    notebook.load_model_answers(lesson)
    header = f"def {EXERCISES[name].signature}:\n    "
    notebook.run_cell(f"{header}np.zeros(3)[3]\n{source}")
    assert notebook.error.startswith(f"✗ {name} raised an error.\n  IndexError on line 2")
    assert notebook.error.count(f"rl.check({name})") == 1
    assert len(notebook.error.splitlines()) <= 5

    monkeypatch.setattr(monitor, "TIMEOUT_SECONDS", 0.05)
    monkeypatch.setattr(monitor, "POLL_SECONDS", 0.01)
    monkeypatch.setattr(monitor, "find_check_result", lambda _: False)  # which would take 5 s
    notebook.run_cell(f"{header}while True: pass\n{source}")
    assert notebook.error.startswith(f"✗ {name} did not return within 0.05 s.")
    assert f"rl.check({name})" in notebook.error


def test_a_widget_explains_a_result_that_it_cannot_draw(notebook):
    answer = "def lambda_returns(rewards, states, V, lam, gamma):\n    return 0.0\n"
    notebook.run_cell(f"{answer}rl.widgets.nstep.return_weights(lambda_returns)")
    assert notebook.error.startswith("✗ The code that uses lambda_returns raised an error.")
    assert "run rl.check(lambda_returns)" in notebook.error


def test_an_error_after_a_control_moves_replaces_the_picture():
    def lambda_returns(rewards, states, V, lam, gamma):
        return np.ones(len(rewards)) * (1 / lam)

    widget = rl.widgets.nstep.return_weights(lambda_returns)
    assert has_banner(widget._repr_mimebundle_())
    widget.controls["lam"].value = 0
    assert re.match(r"✗ lambda_returns raised.*ZeroDivision.*rl\.check", widget.caption)
    assert "image/png" not in widget._repr_mimebundle_()


def test_endless_output_in_a_widget_is_truncated(short_timeout, capsys):
    def print_forever(*arguments):
        while True:
            print("again" * 100)

    thread_count = threading.active_count()
    with pytest.raises(Feedback, match="print_forever did not return"):
        rl.widgets.mc.visits(print_forever, rl.mc.every_visit_update)
    assert len(capsys.readouterr().out) < 11_000
    assert threading.active_count() == thread_count


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("while True: pass", "did not return within 0.05 s"),
        ("import time; time.sleep(99)", "did not return within 0.05 s"),
        ("probs[999]", "raised an error"),
    ],
)
def test_a_cell_guards_an_answer_that_passes_its_check(
    notebook, short_timeout, statement, expected
):
    notebook.run_cell(
        "def expected_reward(probs, rewards):\n"
        f"    if len(probs) == 999:\n        {statement}\n"
        "    return probs @ rewards\n"
        "rl.require(expected_reward)\nexpected_reward(np.ones(999), np.ones(999))"
    )
    assert notebook.error.startswith(f"✗ expected_reward {expected}.")
    assert "line 3" in notebook.error
    assert "rl.check(expected_reward) passes" in notebook.error
    assert notebook.shell.custom_exceptions == ()


def test_many_calls_or_a_large_input_may_outlast_the_timeout(notebook, short_timeout):
    notebook.run_cell(
        "def expected_reward(probs, rewards):\n"
        "    return sum(p * r for p, r in zip(probs[:600_000], rewards))\n"
        "rl.require(expected_reward)\n"
        "for _ in range(1000): expected_reward(np.ones(600), np.ones(600))\n"
        "print(expected_reward(*np.broadcast_to(1.0, (2, 10**8))))"
    )
    assert (notebook.error, notebook.printed) == ("", "600000.0\n")


def test_an_unrelated_error_keeps_its_traceback(notebook):
    notebook.run_cell(f"{CORRECT}rl.require(q_learning_update)\nmisspelt_name")
    assert "Traceback" in notebook.error
    assert "rl.check" not in notebook.error


def test_an_error_inside_an_experiment_points_to_the_check(notebook):
    notebook.run_cell(Q_LEARNING.format("Q[s_next, 4]") + FIGURE)
    assert "IndexError" in notebook.error
    assert "run rl.check(q_learning_update)" in notebook.error
    assert len(notebook.error.splitlines()) <= 6


def test_invalid_probabilities_name_the_function_and_its_check():
    def softmax_probs(q, tau):
        return np.exp(q / tau)

    with pytest.raises(ValueError, match="sum to 1") as raised:
        rl.bandits.softmax(rl.envs.testbed(), probs=softmax_probs)
    lines = raised.value._render_traceback_()
    assert lines[0].startswith("✗ softmax_probs returned")
    assert lines[-1] == "  For the diagnosis, run rl.check(softmax_probs)."


@pytest.mark.parametrize("lesson", LESSONS)
def test_each_cell_requires_the_answers_that_it_calls_directly(lesson):
    for cell in load_notebook(lesson).cells:
        if cell.cell_type == "code" and "skip-execution" in cell.metadata.get("tags", ()):
            called = set(re.findall(r"(?<![.\w])(\w+)\(", cell.source)) & EXERCISES.keys()
            required = re.findall(r"\w+", " ".join(re.findall(r"rl\.require.*", cell.source)))
            assert called <= set(required), cell.source
