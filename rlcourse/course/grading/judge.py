"""Judge an answer that runs in a worker process."""

import hashlib
import hmac
import pickle
from collections.abc import Collection, Mapping

from rlcourse.checks.cases import Case
from rlcourse.checks.exercise import Exercise
from rlcourse.checks.verdict import Verdict, build_failure, format_cause, judge_attempt
from rlcourse.core import timeout
from rlcourse.course.execution.limits import Limits
from rlcourse.course.execution.protocol import Probe, ProbeReply, unpack_attempt
from rlcourse.course.execution.session import Session
from rlcourse.course.notebook.template import Check

MAX_CACHED_VERDICTS = 2000  # a class's answers have few distinct behaviours
VERDICT_TIMEOUT_SECONDS = 60.0  # one verdict normally takes under 0.1 s


class Judge:
    """Holds `exercises` and the `secret` that seeds hidden cases. A worker gets only inputs."""

    def __init__(self, exercises: Mapping[str, Exercise], secret: bytes = b"") -> None:
        self.exercises, self._secret = exercises, secret
        self._cases: dict[Check, tuple[list[Case], bytes]] = {}
        self._verdicts: dict[tuple[Check, float, bytes], Verdict] = {}

    def has_cases(self, check: Check) -> bool:
        """Return whether `check` has cases. In a handout, a private exercise may have none."""
        return check.exercise in self.exercises and bool(self._get_cases(check)[0])

    def probe_answer(
        self, session: Session, check: Check, limits: Limits, restore: Collection[str] = ()
    ) -> ProbeReply:
        """Run the answer to `check` in `session` within `limits`, and return the reply.

        The names in `restore` (default: none) have the instructor's values meanwhile.
        """
        return session.probe(Probe(check.function, self._get_cases(check)[1], limits, restore))

    def get_verdict(self, check: Check, packed: bytes, limits: Limits) -> Verdict:
        """Return the cached verdict on `packed`, an attempt at `check` made within `limits`."""
        key = check, limits.seconds, hashlib.sha256(packed).digest()
        if key not in self._verdicts:
            if len(self._verdicts) >= MAX_CACHED_VERDICTS:
                self._verdicts.clear()
            exercise, (cases, _) = self.exercises[check.exercise], self._get_cases(check)
            attempt = unpack_attempt(packed, len(cases))
            self._verdicts[key] = timeout.call_with_timeout(
                VERDICT_TIMEOUT_SECONDS,
                lambda: judge_attempt(exercise, cases, attempt, limits.seconds),
            )
        return self._verdicts[key]

    def _get_cases(self, check: Check) -> tuple[list[Case], bytes]:
        if check not in self._cases:
            exercise, seed = self.exercises[check.exercise], check.seed
            if check.hidden:  # one-way, so that the cases reveal nothing about the secret
                label = f"{check.exercise} {seed}".encode()
                seed = int.from_bytes(hmac.digest(self._secret, label, "sha256"))
            cases = exercise.draw_cases(seed)
            is_public = exercise.reference.__module__.startswith("rlcourse.")
            payload = cases, exercise.reference if is_public else None
            self._cases[check] = cases, pickle.dumps(payload, pickle.HIGHEST_PROTOCOL)
        return self._cases[check]


def hide_cases(check: Check, result: Verdict) -> str:
    """Return the student's message for `result`, a failure of the hidden `check`."""
    return build_failure(
        f"{check.function} passes the check in the notebook, but not on other cases.",
        format_cause(result.cause, result.advice).partition("\n")[0].strip()
        if result.cause
        else "It must work for any input, and not only for those that the check shows.",
    ).message
