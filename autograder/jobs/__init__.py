"""Grade submissions in parallel. Only `batch` accesses the course directory."""
