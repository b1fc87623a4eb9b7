"""Run a notebook's code in a worker process, which may hang, exhaust memory or crash.

`session`, `process` and `limits` run in the parent process. `worker`, `shell`, `guard`, `outputs`
and `figures` share a process with the student's code, so their replies are untrusted.
"""
