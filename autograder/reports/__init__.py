"""Self-contained HTML pages: feedback, the class report, and similarity. None holds a script."""
