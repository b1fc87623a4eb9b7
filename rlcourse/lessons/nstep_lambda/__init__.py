"""Lesson `06_nstep_lambda`."""

NUMBER = 6
