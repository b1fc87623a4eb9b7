"""Lesson `02_mdps`."""

NUMBER = 2
