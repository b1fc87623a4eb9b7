"""Translate a rule into scalar loops that mean the same to Numba as the rule does to Python.

The translator infers the Python or NumPy type of every value, and accepts only the operations
that it knows. Where an operation's result depends on values that machine code cannot represent,
or where Python would raise, it emits a guard. `program.translate_rule` is the entry point.
"""
