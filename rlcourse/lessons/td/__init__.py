"""Lesson `05_td`."""

NUMBER = 5
