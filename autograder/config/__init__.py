"""A course directory: its settings and its assignments."""
