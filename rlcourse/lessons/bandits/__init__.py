"""Lesson `01_bandits`."""

NUMBER = 1
