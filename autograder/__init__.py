"""The instructor's grading tools. This package imports rlcourse, and never the reverse."""
