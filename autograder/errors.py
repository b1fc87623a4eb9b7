"""The errors that `rlgrade` reports without a traceback."""

import click


class CourseError(click.ClickException):
    """The command cannot go on. The message names the cause and the cure."""


class SubmissionRefusedError(Exception):
    """One submission cannot be graded. The message completes "not graded: …"."""


class ScoreWithheldError(Exception):
    """One student's score is not certain. The message names the cause and the cure."""
