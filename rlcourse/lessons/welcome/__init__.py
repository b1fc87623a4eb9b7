"""Lesson `00_welcome`."""

NUMBER = 0
