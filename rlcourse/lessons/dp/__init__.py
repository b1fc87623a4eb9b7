"""Lesson `03_dp`."""

NUMBER = 3
