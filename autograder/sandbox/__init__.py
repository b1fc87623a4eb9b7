"""Confine students' code on Linux, with no privileges and no namespaces.

Landlock decides which files a worker may touch, and a seccomp filter which system calls it may
make. Each worker is forked from a template process that has never held a secret or anyone's work.
"""
