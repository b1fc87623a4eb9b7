import numpy as np
import pytest

import rlcourse as rl
from rlcourse.envs import gridworld

NORTH, EAST = 0, 1


@pytest.mark.parametrize(
    "drawing",
    [
        "S.#\r\n..G\r\n",
        "\n\n  S . #\n\n\t. . G  \n",
        "\ufeffS.#\n..G",
        ["S.#", "..G"],
        [["S", ".", "#"], [".", ".", "G"]],
    ],
)
def test_whitespace_and_input_type_do_not_change_the_grid(drawing):
    np.testing.assert_array_equal(gridworld(drawing).P, gridworld("S.#\n..G").P)


def test_slip_goes_to_either_side_and_walls_stop_it():
    grid = gridworld(".#.\n.S.\n..G", slip=0.2)
    assert grid.P[3, EAST].tolist() == pytest.approx([0, 0, 0, 0.1, 0.8, 0, 0.1, 0])


def test_wind_stops_at_a_wall():
    grid = gridworld("..\n.#\n..\nS.\n.G", wind=[3, 0])
    assert grid.layout.cells[grid.P[5, EAST].argmax()].tolist() == [2, 1]


def test_rewards_depend_on_the_cell_entered():
    grid = gridworld("G$S", rewards={"$": 3, "G": 10}, step_reward=-2, bump_reward=-7)
    assert grid.expected_reward[1:].tolist() == [[-7, -2, -7, 10], [-7, -7, -7, 3]]


@pytest.mark.parametrize(
    ("drawing", "options", "message"),
    [
        ("S..\n.G", {}, "Row 1 of the grid has 2 cells and row 0 has 3"),
        ("S.x", {}, "has 'x', which means nothing"),
        ("##", {}, "no open cell"),
        ("S.G", {"wind": [1]}, "wind has 1 entries"),
        ("S.G", {"slip": 2}, "slip is 2"),
        ("S.G", {"gamma": 1.1}, "gamma is 1.1"),
        ("S.G", {"rewards": {"G": np.nan}}, r"rewards\['G'\] is nan"),
        ("S.G", {"rewards": {"goal": 1}}, "'goal'.* one character"),
        ("S.G", {"rewards": {"g": 1}}, "rewards has 'g', but the grid has 'G'"),
        (".CG", {"hazards": "C"}, "A hazard leads to S"),
        ("A.G", {"jumps": {"A": ("B", 1)}}, "A jump from A leads to B"),
    ],
)
def test_an_invalid_drawing_raises_a_specific_error(drawing, options, message):
    with pytest.raises(ValueError, match=message):
        rl.envs.gridworld(drawing, **options)
