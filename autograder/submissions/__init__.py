"""Collect students' files into submitted/, unchanged."""
