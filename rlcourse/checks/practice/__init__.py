"""Sampling, formatting and answer checking for the practice problems of all lessons."""
