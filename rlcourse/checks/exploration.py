"""Test statistically whether a sample of actions was chosen ε-greedily."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from rlcourse.checks.cases import format_value
from rlcourse.checks.exercise import Fault, Mistake
from rlcourse.checks.frequencies import is_implausible

LATE_EPISODE_INDEX = 350  # from here on, any usual decay of ε has had a measurable effect
EARLY_EPISODE_COUNTS = (1, 4, 25)


class Choice(NamedTuple):
    """One action, with the values and the ε from which it was chosen."""

    q: list[float]
    epsilon: float
    action: int
    phase: str  # such as "at the start of an episode"
    episode_index: int

    @property
    def best(self) -> list[int]:
        maximum = max(self.q)
        return [a for a, value in enumerate(self.q) if value >= maximum - 1e-9]


# Given the best actions, the number of actions and ε: the probability of each action.
ActionDistribution = Callable[[list[int], int, float], list[float]]


def _mix_uniform(
    exploit: Sequence[int], explore: Sequence[int], n: int, epsilon: float
) -> list[float]:
    return [
        (1 - epsilon) * (a in exploit) / len(exploit) + epsilon * (a in explore) / len(explore)
        for a in range(n)
    ]


def _compute_epsilon_greedy(best: list[int], n: int, epsilon: float) -> list[float]:
    return _mix_uniform(best, range(n), n, epsilon)


MISTAKES = (
    Mistake(
        "never explores",
        "With probability ε the action must be drawn from all the actions.",
        lambda best, n, epsilon: _compute_epsilon_greedy(best, n, 0),
    ),
    Mistake(
        "takes the first best action, and never explores",
        "Break ties at random, and with probability ε draw from all the actions.",
        lambda best, n, epsilon: _compute_epsilon_greedy(best[:1], n, 0),
    ),
    Mistake(
        "ignores Q when it chooses",
        "With probability 1 − ε the action must be a best one in the state where it is taken.",
        lambda best, n, epsilon: _compute_epsilon_greedy(best, n, 1),
    ),
    Mistake(
        "swaps ε and 1 − ε",
        "ε is the chance of exploring, so a small ε is nearly greedy.",
        lambda best, n, epsilon: _compute_epsilon_greedy(best, n, 1 - epsilon),
    ),
    Mistake(
        "always takes the first of tied best actions",
        "np.argmax does that. Give each of the tied actions an equal chance.",
        lambda best, n, epsilon: _compute_epsilon_greedy(best[:1], n, epsilon),
    ),
    Mistake(
        "breaks ties at random only when all the actions tie",
        "Some actions can tie for best while others are worse. Draw from all that equal the "
        "maximum.",
        lambda best, n, epsilon: _compute_epsilon_greedy(
            best if len(best) == n else best[:1], n, epsilon
        ),
    ),
    Mistake(
        "leaves the best action out when it explores",
        "Exploring draws from all the actions, the greedy one included.",
        lambda best, n, epsilon: _mix_uniform(
            best, [a for a in range(n) if a not in best] or best, n, epsilon
        ),
    ),
    Mistake(
        "never explores the last action",
        "The upper end of rng.integers is already excluded.",
        lambda best, n, epsilon: _mix_uniform(best, range(n - 1), n, epsilon),
    ),
)


def find_exploration_fault(choices: Sequence[Choice]) -> Fault | None:
    """Return the fault in the frequencies of `choices`, or None if they are ε-greedy."""
    groups: dict[_Context, list[Choice]] = {}
    for choice in choices:
        context = _Context(tuple(choice.best), len(choice.q), choice.epsilon, choice.phase)
        groups.setdefault(context, []).append(choice)
    evidence = next(_find_implausible_frequencies(groups, _compute_epsilon_greedy), None)
    if evidence is None:
        return None
    matches = [m for m in MISTAKES if not any(_find_implausible_frequencies(groups, m.wrong))]
    if len(matches) == 1:
        return Fault([], evidence, matches[0].cause, matches[0].advice)
    if not matches and _does_epsilon_decay(choices):
        advice = "Keep epsilon as it is given, in every episode."
        return Fault([], evidence, "explores less as the episodes go by", advice)
    return Fault([], evidence)


class _Context(NamedTuple):
    """What the probabilities of a choice depend on, and when it was made."""

    best: tuple[int, ...]
    action_count: int
    epsilon: float
    phase: str


def _find_implausible_frequencies(
    groups: dict[_Context, list[Choice]], distribution: ActionDistribution
) -> Iterator[str]:
    """Describe each frequency in `groups` that contradicts `distribution`, clearest first."""
    trials: dict[tuple[int, str, str, float], list[tuple[_Context, Sequence[int], float, int]]] = {}
    for context, choices in groups.items():
        best, n = list(context.best), context.action_count
        probs = distribution(best, n, context.epsilon)
        counts = Counter(choice.action for choice in choices)
        events = [(0, "a best action", best), *((2, f"action {a}", [a]) for a in range(n))]
        if len(best) > 1:
            tied = "tied best actions" if len(best) < n else "actions that all tie"
            events.append((1, f"the first of several {tied}", best[:1]))
        for rank, event, actions in events:
            probability = round(sum(probs[a] for a in actions), 12)
            trial = context, actions, probability, sum(counts[a] for a in actions)
            for phase in (f" {context.phase}", ""):
                trials.setdefault((rank, event, phase, context.epsilon), []).append(trial)
    for key in sorted(trials, key=lambda key: (key[0], not key[2], key[3])):
        _, event, phase, epsilon = key
        hit_count = sum(count for *_, count in trials[key])
        probabilities = [
            probability for context, _, probability, _ in trials[key] for _ in groups[context]
        ]
        if is_implausible(hit_count, probabilities):
            is_too_frequent = hit_count > sum(probabilities)
            example = next(
                choice
                for context, event_actions, *_ in trials[key]
                for choice in groups[context]
                if (choice.action in event_actions) == is_too_frequent
            )
            yield (
                f"with epsilon = {epsilon:g}, expected {event} in about {sum(probabilities):.0f} "
                f"of {len(probabilities)} choices{phase}, got {hit_count}\n"
                f"for example, from the values {format_value(example.q)} it chose "
                f"action {example.action}"
            )


def _does_epsilon_decay(choices: Sequence[Choice]) -> bool:
    """With epsilon = 1, are the early episodes implausibly less greedy than the late ones?"""
    uniform = [choice for choice in choices if choice.epsilon == 1]
    if not (late := [choice for choice in uniform if choice.episode_index >= LATE_EPISODE_INDEX]):
        return False
    late_epsilon = fmean(choice.action not in choice.best for choice in late) / fmean(
        1 - len(choice.best) / len(choice.q) for choice in late
    )
    for episode_count in EARLY_EPISODE_COUNTS:
        early = [choice for choice in uniform if choice.episode_index < episode_count]
        probabilities = [min(1, late_epsilon) * (1 - len(c.best) / len(c.q)) for c in early]
        non_greedy_count = sum(choice.action not in choice.best for choice in early)
        if non_greedy_count > sum(probabilities) and is_implausible(
            non_greedy_count, probabilities
        ):
            return True
    return False
