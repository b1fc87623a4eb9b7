"""Judge an answer by its behaviour, and diagnose its mistake. This package needs only NumPy.

`probe` calls the answer on cases and serializes what it did. `verdict` reads that data and never
calls the answer, so the two can run in different processes.
"""
