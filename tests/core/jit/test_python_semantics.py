"""Where Numba's meaning of a construct is not Python's, the engine gives Python's."""

import _thread
import functools
import math
import threading
import time
import traceback
from textwrap import indent

import numpy as np
import pytest
from rule_grammar import build_chain, capture_outcome, load_rule, run_plain_loop

import rlcourse as rl
from rlcourse.core.jit.locality import is_local
from rlcourse.core.jit.rules import Rule
from rlcourse.core.messages import Feedback
from rlcourse.core.training import interpreter

STATES = list(range(61))
OPTIONS = {"alpha": 0.5, "episodes": 2}


def build_rewards(rare_reward):
    return [float(rare_reward) if s == 50 else 1.0 for s in range(60)]


def define_td_rule(directory, statements):
    source = (
        "lazy import math\nimport numpy as np\n"
        "def update(V: Undefined, s, r, s_next, done, alpha, gamma):\n"
        f"{indent(statements, '    ')}\n"
        "    V[s] += alpha * ((r if done else r + gamma * V[s_next]) - V[s])\n"
    )
    return load_rule(directory / "rule.py", source)


@pytest.mark.filterwarnings("ignore:.*diverged")
@pytest.mark.parametrize(
    ("statements", "rare_reward", "is_compiled"),
    [
        ("if r > 2: alpha *= 2 ** -int(r)", 3, True),
        ("r = 2 ** int(abs(r))", 70, False),
        ("r = int(r) ** 2 * int(r) ** 2 % 7", 2**20, False),
        ("if r > 2: V[1:] += V[:-1]", 3, True),
        ("if r > 2: r = 1.0 * ((V[s] >= 0) + (V[s_next] >= 0))", 3, True),
        ("try: r = math.log(r)\nexcept ValueError: r = -10.0", 0, False),
        ("alpha *= min(1.0, 1 / abs(r + gamma * V[s_next] - V[s]))", 0, True),
        ("with np.errstate(all='ignore'):\n    import numpy\n    r += numpy.sqrt(V[s])", 2, True),
    ],
)
def test_a_rare_branch_gives_pythons_numbers(tmp_path, statements, rare_reward, is_compiled):
    rule, rewards = define_td_rule(tmp_path, statements), build_rewards(rare_reward)
    result = rl.td.td0(build_chain(STATES, rewards), update=rule, **OPTIONS)
    expected = capture_outcome(run_plain_loop, rule, STATES, rewards, False)
    np.testing.assert_array_equal(result.V[0], expected)
    assert result.note == "" if is_compiled else "line 4" in result.note


@pytest.mark.parametrize(
    ("statements", "rare_reward", "exception"),
    [
        ("if r >= 0: bonus = 1\nr += bonus", -1, UnboundLocalError),
        ("for x in (r, 0.5 * r):\n    if x > -9: best = x\nr = best", -500, UnboundLocalError),
        ("r = 1 / (1 + math.exp(-r))", -1000, OverflowError),
        ("r = 1 / r", 0, ZeroDivisionError),
    ],
)
def test_a_rare_error_is_raised_from_its_line(tmp_path, statements, rare_reward, exception):
    mdp = build_chain(STATES, build_rewards(rare_reward))
    with pytest.raises(exception) as raised:
        rl.td.td0(mdp, update=define_td_rule(tmp_path, statements), **OPTIONS)
    assert traceback.extract_tb(raised.tb)[-1].line == statements.splitlines()[-1]


def test_only_the_runs_that_fail_a_guard_run_as_python(monkeypatch):
    def update(estimate, reward, k):
        if reward > 5.5:
            reward = 2 ** int(20 * reward) % 5
        return estimate + (reward - estimate) / k

    play = functools.partial(rl.bandits.greedy, rl.envs.testbed(), steps=50, runs=200)
    monkeypatch.setattr("rlcourse.core.training.experiment.PYTHON_STEP_LIMIT", 50 * 30)
    result = play(update=update)
    assert "(`reward = 2 ** int(20 * reward) % 5`)" in result.note
    np.testing.assert_array_equal(result.Q, play(update=functools.partial(update), all_runs=True).Q)


def test_state_in_a_default_argument_sees_each_step_once():
    def build_rule():
        def update(V, s, r, s_next, done, alpha, gamma, counts=np.zeros(61)):  # noqa: B008
            counts[s] += 1
            V[s] += ((r if done else r + gamma * V[s_next]) - V[s]) / counts[s]

        return update

    rewards = build_rewards(1)
    result = rl.td.td0(build_chain(STATES, rewards), update=build_rule(), **OPTIONS)
    np.testing.assert_array_equal(result.V[0], run_plain_loop(build_rule(), STATES, rewards, False))
    assert "changes counts, which carries over between runs" in result.note


VISITS = {}


def count_visit(s):
    VISITS[s] = VISITS.get(s, 0) + 1
    return VISITS[s]


def test_state_that_runs_share_is_named(capsys):
    def update(V, s, r, s_next, done, alpha, gamma):
        V[s] += (r + gamma * V[s_next] - V[s]) / count_visit(s)

    rl.td.td0(build_chain(STATES, build_rewards(1)), update=update, runs=4, **OPTIONS)
    assert "update changes VISITS, which carries over between runs" in capsys.readouterr().err


def loop_at_the_end(rewards, states, V, t, n, gamma):
    G, k = 0.0, t
    while k < t + n:
        if k < len(rewards):
            G, k = G + rewards[k], k + 1
    return G


def assert_threads_end(thread_count):
    deadline = time.monotonic() + 30
    while threading.active_count() > thread_count and time.monotonic() < deadline:
        time.sleep(0.05)
    assert threading.active_count() <= thread_count


def test_an_endless_compiled_loop_ends_with_its_line_or_with_an_interrupt(monkeypatch):
    learn = functools.partial(rl.nstep.td, rl.envs.random_walk(), update=loop_at_the_end, runs=8)
    assert learn(n=1).note == ""
    thread_count = threading.active_count()
    threading.Timer(0.5, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        learn()
    assert_threads_end(thread_count)
    monkeypatch.setattr(interpreter, "RULE_TIMEOUT_SECONDS", 0.2)
    with pytest.raises(Feedback, match=r"loop_at_the_end did not return.*`while k < t \+ n:`"):
        learn()
    assert_threads_end(thread_count)


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ("V += alpha * delta * e", True),
        ("for x in range(len(V)): V[x] += alpha * delta * e[x]", True),
        ("V += STEP_SIZES[s] * delta * e", False),
        ("V += STEP_SIZES * delta * e", False),
        ("V += alpha / len(V) * delta * e", False),
        ("V += alpha * (delta + 5 * (s_next == 10)) * e", False),
        ("V += alpha * (delta * e - 0.01 * V)", False),
        ("V += alpha * delta * (e > 0)", False),
        ("V += alpha * delta * e * (2 if e[s_next] == 0 else 1)", False),
    ],
)
def test_only_a_local_trace_rule_gets_the_window(tmp_path, step, expected):
    source = f"""\
import numpy as np
STEP_SIZES = np.linspace(0.1, 0.9, 101)
def update(V, e, s, r, s_next, done, alpha, gamma, lam):
    delta = r + gamma * V[s_next] - V[s]
    e *= gamma * lam
    e[s] += 1
    {step}
"""
    assert (
        is_local(Rule(rl.traces.td_lambda_update, load_rule(tmp_path / "r.py", source))) == expected
    )


@pytest.mark.filterwarnings("ignore:.*diverged")
@pytest.mark.parametrize(
    ("step_reward", "alpha", "lam"), [(0, 0.1, 0.5), (-1, 0.1, 0.5), (-1, 1, 1)]
)
def test_the_window_changes_no_bit(monkeypatch, step_reward, alpha, lam):
    drawing = ["S" + "." * 29, *["." * 30] * 28, "." * 29 + "G"]
    grid = rl.envs.gridworld(drawing, step_reward=step_reward, rewards={"G": 1}, gamma=0.99)
    learn = functools.partial(
        rl.traces.sarsa_lambda, grid, alpha=alpha, lam=lam, episodes=4, runs=2
    )
    windowed = learn()
    monkeypatch.setattr("rlcourse.traces.learners.FULL_TABLE_STATE_LIMIT", math.inf)
    np.testing.assert_array_equal(windowed.Q, learn().Q)
