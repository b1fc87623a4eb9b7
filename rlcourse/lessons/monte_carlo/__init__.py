"""Lesson `04_monte_carlo`."""

NUMBER = 4
