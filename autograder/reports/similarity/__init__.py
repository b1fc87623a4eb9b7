"""Shared unusual code, and copies of the solutions: evidence for a person, never a score."""
