"""Compile loops and rules to machine code. No other package imports Numba."""
