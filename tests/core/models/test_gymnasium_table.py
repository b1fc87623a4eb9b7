"""`from_gymnasium` models the environment that it is given, or refuses."""

import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.envs.toy_text import FrozenLakeEnv

import rlcourse as rl
from rlcourse.core.models import gymnasium_table


@pytest.fixture(autouse=True)
def _shorten_sampling(monkeypatch):
    monkeypatch.setattr(gymnasium_table, "SAMPLE_STEPS", 5000)


class StepCost(gymnasium.RewardWrapper):
    def __init__(self, env, listed_cost=1):
        super().__init__(env)
        self.P = {
            s: {a: [(p, n, r - listed_cost, done) for p, n, r, done in row[a]] for a in row}
            for s, row in env.unwrapped.P.items()
        }

    def reward(self, reward):
        return reward - 1


class GoalBonusLake(FrozenLakeEnv):
    def step(self, a):
        s, r, *rest = super().step(a)
        return s, 10 * r, *rest


class MovedStartLake(FrozenLakeEnv):
    def reset(self, **options):
        _, info = super().reset(**options)
        self.s = 2
        return 2, info


class LoggingLake(FrozenLakeEnv):
    def step(self, a):
        self.last_result = super().step(a)
        return self.last_result


def make_lake():
    return gymnasium.make("FrozenLake-v1")


@pytest.mark.parametrize(
    ("make_env", "message"),
    [
        (lambda: wrappers.TransformReward(make_lake(), lambda r: 10 * r), "TransformReward"),
        (lambda: wrappers.TimeLimit(wrappers.NormalizeReward(make_lake()), 9), "NormalizeReward"),
        (lambda: wrappers.FlattenObservation(make_lake()), "FlattenObservation"),
        (lambda: wrappers.TransformAction(make_lake(), lambda a: 3 - a, None), "TransformAction"),
        (lambda: wrappers.StickyAction(make_lake(), 0.5), "StickyAction"),
        (lambda: wrappers.ClipReward(StepCost(make_lake()), 0, 1), "ClipReward"),
        (lambda: gymnasium.make("Taxi-v4", fickle_passenger=True), "fickle_passenger=True"),
        (lambda: StepCost(make_lake(), listed_cost=2), "reward -1 .* probability 0"),
        (lambda: GoalBonusLake(map_name="8x8"), "reward 10 .* probability 0"),
        (MovedStartLake, "started in state 2"),
    ],
)
def test_an_effect_that_the_table_omits_is_refused(make_env, message):
    with pytest.raises(ValueError, match=message):
        rl.MDP.from_gymnasium(make_env(), 0.9)


@pytest.mark.parametrize(
    ("make_env", "step_cost"),
    [
        (lambda: wrappers.RecordEpisodeStatistics(gymnasium.Wrapper(make_lake())), 0),
        (LoggingLake, 0),
        (lambda: wrappers.TimeLimit(StepCost(make_lake()), 9), 1),
    ],
)
def test_a_table_that_describes_the_environment_is_used(make_env, step_cost):
    mdp, unwrapped_mdp = (rl.MDP.from_gymnasium(env, 0.9) for env in (make_env(), make_lake()))
    np.testing.assert_array_equal(mdp.P, unwrapped_mdp.P)
    np.testing.assert_allclose(
        mdp.expected_reward,
        unwrapped_mdp.expected_reward - step_cost * ~unwrapped_mdp.terminal[:, None],
    )
