"""Lesson 3's mistakes in a Bellman backup, and in reducing Q[s, a] to V[s]."""

from collections.abc import Callable

import numpy as np

from rlcourse.checks.cases import Case
from rlcourse.checks.exercise import Mistake
from rlcourse.core.arrays import Table, Vector
from rlcourse.dp.rules import q_from_v
from rlcourse.lessons.mdps.exercises import wrong_backups
from rlcourse.lessons.mdps.exercises.cases import mask_illegal

Backup = Callable[[Case, Vector], Table]  # Q[s, a] from V
Reduction = Callable[[Case, Table], Vector]  # V[s] from Q


def compute_q(c: Case, V: Vector) -> Table:
    """Return the correct Q[s, a] of case `c` for the next states' values `V`."""
    return q_from_v(c.P, c.R, V, c.gamma)


# In the backup mistakes, each `wrong` is a Backup.
NO_REWARD = Mistake(
    "leaves the reward out",
    "An action is worth the reward on the way as well as the value of where it leads.",
    wrong_backups.omit_reward,
)
NO_DISCOUNT = Mistake(
    "does not discount",
    "gamma multiplies the next state's value, and only that.",
    wrong_backups.omit_discount,
)
NO_NEXT_VALUE = Mistake(
    "looks only at the next reward",
    "Add the discounted value of the next state, s′, weighted by its probability.",
    wrong_backups.omit_next_value,
)
# These give greedy policies that differ from the correct one and from each other.
RANKING_MISTAKES = (
    NO_REWARD,
    Mistake(
        "does not weight the rewards by their probabilities",
        "The reward depends on s′, so it belongs inside the bracket that P multiplies.",
        wrong_backups.sum_unweighted_rewards,
    ),
    Mistake(
        "keeps only the last next state's term",
        "Each term overwrites the one before. Add them up, from 0.",
        wrong_backups.keep_last_term,
    ),
    Mistake(
        "treats all next states as equally likely",
        "Weight each next state by its probability in P.",
        lambda c, V: wrong_backups.compute_targets(c, V).mean(axis=2),
    ),
    Mistake(
        "swaps s and s′",
        "P and R are indexed by the state left, the action, and then the state reached.",
        wrong_backups.swap_state_axes,
    ),
    Mistake(
        "takes the best next state instead of the expected one",
        "The agent chooses the action, but chance chooses s′: sum over the next states.",
        lambda c, V: np.where(c.P > 0, wrong_backups.compute_targets(c, V), -1e8).max(axis=2),
    ),
    Mistake(
        "takes the largest term over next states instead of their sum",
        "The agent chooses the action, but chance chooses s′: sum over the next states.",
        wrong_backups.keep_largest_term,
    ),
)
BACKUP_MISTAKES = (
    *RANKING_MISTAKES,
    NO_DISCOUNT,
    NO_NEXT_VALUE,
    Mistake(
        "discounts the reward too",
        "The reward comes at once. Only the next state's value is multiplied by gamma.",
        wrong_backups.discount_reward,
    ),
    Mistake(
        "uses the value of s in place of the next state's",
        "The value in the bracket belongs to s′, the last axis of P and R.",
        wrong_backups.use_current_value,
    ),
    Mistake(
        "does not weight the next values by their probabilities",
        "P multiplies the whole bracket, the reward and the discounted value alike.",
        wrong_backups.sum_unweighted_values,
    ),
    Mistake(
        "takes a mean over next states after weighting them",
        "The probabilities already add up to 1, so the weighted terms are summed.",
        wrong_backups.average_weighted_terms,
    ),
)


def average_actions(c: Case, Q: Table) -> Vector:
    """Return the average of each row of `Q` under the policy `c.pi`."""
    return (c.pi * Q).sum(axis=1)


def maximize_actions(c: Case, Q: Table) -> Vector:
    """Return the maximum of each row of `Q` over the actions in `c.legal`."""
    return mask_illegal(c.legal, Q).max(axis=1)


# From here on, each `wrong` is a Reduction.
AVERAGE_MISTAKES = (
    Mistake(
        "takes the best action instead of the policy's average",
        "Evaluation asks what pi earns, good or bad: weight each action by its probability.",
        lambda c, Q: Q.max(axis=1),
    ),
    Mistake(
        "treats all actions as equally likely",
        "The policy need not be uniform: weight each action by its entry in pi.",
        lambda c, Q: Q.mean(axis=1),
    ),
    Mistake(
        "adds the actions' values without their probabilities",
        "Weight each action by its entry in pi.",
        lambda c, Q: Q.sum(axis=1),
    ),
    Mistake(
        "takes a mean over actions after weighting them",
        "Each row of pi already adds up to 1, so the weighted terms are summed.",
        lambda c, Q: (c.pi * Q).mean(axis=1),
    ),
    Mistake(
        "keeps only the last action's term",
        "Each action's term overwrites the one before. Add them up, from 0 for each state.",
        lambda c, Q: (c.pi * Q)[:, -1],
    ),
    Mistake(
        "follows only the policy's likeliest action",
        "pi holds probabilities, and every action counts in proportion to its own.",
        lambda c, Q: Q[np.arange(len(Q)), c.pi.argmax(axis=1)],
    ),
)
ILLEGAL_ADVICE = "A value of 0 beats every negative one, so rule them out by means of legal."
FINITE_MASK = Mistake(
    "marks illegal actions, or starts its maximum, with a number that is not low enough",
    "A legal action can be worth less than any number that you pick. Nothing is below -np.inf.",
    lambda c, Q: np.where(c.legal, Q, -999).max(axis=1),
)
MAXIMUM_MISTAKES = (
    Mistake("lets illegal actions into the maximum", ILLEGAL_ADVICE, lambda c, Q: Q.max(axis=1)),
    Mistake(
        "never lets a maximum fall below 0",
        "Values can be negative, so a running maximum must start below all of them.",
        lambda c, Q: np.maximum(maximize_actions(c, Q), 0),
    ),
    Mistake(
        "uses the best action's number as a value",
        "argmax says which action is best, and max says what it is worth.",
        lambda c, Q: mask_illegal(c.legal, Q).argmax(axis=1).astype(float),
    ),
    Mistake(
        "averages over the actions",
        "That evaluates the random policy. An optimal agent takes the best action.",
        lambda c, Q: (Q * c.legal).sum(axis=1) / c.legal.sum(axis=1),
    ),
    Mistake(
        "takes the worst action",
        "R holds rewards, not costs: more is better.",
        lambda c, Q: -maximize_actions(c, -Q),
    ),
)
