"""Annotations, library calls and Gymnasium's attributes in an answer do not change its verdict."""

import dataclasses
import functools
import importlib
import re
import statistics
import time

import numpy as np
import pytest
import scipy.linalg
from answers.td import build_sarsa_loop

import rlcourse as rl
from rlcourse.checks import probe


def build_annotated_rule(evaluations):
    def td0_update(V: Undefined, s: evaluations.append(1), r, s_next, done, alpha, gamma):  # noqa: F821
        V[s] += alpha * (r + gamma * V[s_next] * (not done) - V[s])

    return td0_update


def wrap_function(function):
    return functools.wraps(function)(lambda *arguments: function(*arguments))


@pytest.mark.parametrize("use", [rl.check, rl.step_through, rl.widgets.Playground])
@pytest.mark.parametrize("wrap", [lambda function: function, wrap_function])
def test_annotations_are_not_evaluated(use, wrap):
    evaluations = []
    use(wrap(build_annotated_rule(evaluations)))
    assert evaluations == []


def test_a_partial_with_an_undefined_annotation_passes(capsys):
    rl.check(functools.partial(build_annotated_rule([])), "td0_update")
    assert "is right" in capsys.readouterr().out


@dataclasses.dataclass(frozen=True)
class Frozen:
    value: int


@pytest.mark.parametrize(
    "answer",
    [
        lambda rewards, gamma: scipy.linalg.inv(rewards),
        lambda rewards, gamma: np.random.default_rng().choice(2, p=[2, 3]),
        lambda rewards, gamma: statistics.mean([]),
        lambda rewards, gamma: importlib.import_module("missing_module"),
        lambda rewards, gamma: setattr(Frozen(1), "value", 2),
    ],
)
def test_an_error_in_a_library_names_the_line_of_the_answer(answer):
    with pytest.raises(rl.CheckFailed) as failure:
        rl.check(answer, "discounted_returns")
    assert re.findall(r"line (\d+)", str(failure.value)) == [str(answer.__code__.co_firstlineno)]


def test_a_sleeping_answer_times_out_on_its_own_line(monkeypatch):
    def discounted_returns(rewards, gamma):
        while True:
            time.sleep(0.01)

    monkeypatch.setattr(probe, "TIMEOUT_SECONDS", 0.05)
    with pytest.raises(rl.CheckFailed, match=r"never ends.*`(time.sleep|while True)"):
        rl.check(discounted_returns)


def test_a_loop_may_use_the_attributes_of_a_gymnasium_environment():
    def sarsa_loop(env, Q, *arguments):
        def choose_action(q, epsilon, rng):
            if env.np_random.random() < epsilon:
                return env.action_space.sample()
            return env.action_space.sample(mask=q == q.max())

        assert Q.shape == (env.observation_space.n, env.unwrapped.action_space.n)
        assert env.reset(options=None)[0] in env.observation_space
        assert env.action_space.n not in env.action_space
        build_sarsa_loop(choose=choose_action)(env, Q, *arguments)
        env.render()
        env.close()

    rl.check(sarsa_loop)


def test_sampling_a_space_does_not_change_the_transitions():
    mdp = rl.MDP.from_arrays(np.full((4, 2, 4), 0.25), np.ones((4, 2)), gamma=0.9, start=0)

    def play_episode(sample_count):
        env = rl.Environment(mdp, seed=1)
        env.reset()
        for _ in range(sample_count):
            env.action_space.sample()
        return [env.step(0)[0] for _ in range(20)]

    assert play_episode(0) == play_episode(3)
