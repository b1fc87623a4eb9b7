"""The system calls that a confined worker may make. Landlock covers only those that open files."""

import contextlib
import ctypes
import errno
import fcntl
import os
import select
import socket
import stat
import struct
import tempfile
import termios
from collections.abc import Callable

import pyseccomp as seccomp

from autograder.sandbox.landlock import call_libc

ALLOWED = """
    read readv pread64 preadv preadv2 write writev pwrite64 pwritev pwritev2 lseek sendfile
    copy_file_range close close_range dup dup2 dup3 pipe pipe2 fsync fdatasync fadvise64 ftruncate
    stat fstat lstat newfstatat statx statfs fstatfs access faccessat faccessat2 readlink readlinkat
    getdents getdents64 getcwd chdir fchdir umask creat mkdir mkdirat rmdir unlink unlinkat
    rename renameat renameat2 link linkat symlink symlinkat
    mmap mremap munmap mprotect madvise msync mincore brk membarrier
    poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait
    eventfd eventfd2 sendto sendmsg recvfrom recvmsg shutdown getsockname getpeername getsockopt
    rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend rt_sigtimedwait
    sigaltstack alarm setitimer getitimer pause restart_syscall
    futex set_robust_list set_tid_address rseq arch_prctl sched_yield sched_getaffinity getcpu
    nanosleep clock_nanosleep clock_gettime clock_getres gettimeofday time times
    getpid getppid gettid getpgrp getuid geteuid getgid getegid getgroups getresuid getresgid
    getrlimit getrusage getrandom uname sysinfo execve wait4 waitid exit exit_group
"""
# Landlock would let these change any file. They report success, so that shutil.copy works.
IGNORED = "chmod fchmod fchmodat utime utimes utimensat flock"
UNSUPPORTED = "listxattr llistxattr flistxattr fallocate"
REFUSED = "socket setsid setpgid truncate chown fchown lchown fchownat"

CLONE_THREAD = 0x10000
CLONE_OTHERS = 0x7E02_0000 | 0x8000  # new namespaces, and a parent other than the caller
NOTIFY_RECEIVE, NOTIFY_SEND = 0xC050_2100, 0xC018_2101
PIDFD_SEND_SIGNAL, PIDFD_OPEN = 424, 434  # conda-forge's Python is built without their wrappers
CONTINUE = 0, 1  # the errno and flags of a reply that lets the kernel run the system call
KILL, TGKILL = (seccomp.resolve_syscall(seccomp.Arch.NATIVE, name) for name in ("kill", "tgkill"))


class SeccompFilter:
    """Built once in the template, and loaded by each worker."""

    def __init__(self, landlock_version: int) -> None:
        self._supervised_program = _build_bpf_program(landlock_version, supervised=True)
        self._unsupervised_program = _build_bpf_program(landlock_version, supervised=False)
        self._seccomp_syscall = seccomp.resolve_syscall(seccomp.Arch.NATIVE, "seccomp")

    def load(self, send_listener: Callable[[list[int]], None]) -> None:
        """Confine this process. Call `send_listener` with a list of 0 or 1 seccomp listeners."""
        try:
            listener = [self._load(self._supervised_program, flags=8)]
        except OSError as error:
            if error.errno != errno.EBUSY:
                raise
            # Only one listener is allowed, and some containers have their own.
            self._load(self._unsupervised_program, flags=0)
            listener = []
        send_listener(listener)
        for descriptor in listener:
            os.close(descriptor)

    def _load(self, program: bytes, flags: int) -> int:
        buffer = ctypes.create_string_buffer(program)
        sock_fprog = struct.pack("HP", len(program) // 8, ctypes.addressof(buffer))
        return call_libc("syscall", self._seccomp_syscall, 1, flags, sock_fprog)


def supervise_syscalls(listener: int, process_group: int, can_fork: Callable[[], bool]) -> None:
    """Answer the forks and signals on `listener` until all of `process_group` has exited.

    A fork is allowed if `can_fork` returns True.
    """
    poller = select.poll()
    poller.register(listener, select.POLLIN)
    while not poller.poll()[0][1] & select.POLLHUP:
        with contextlib.suppress(FileNotFoundError):  # the calling process was killed
            notification = fcntl.ioctl(listener, NOTIFY_RECEIVE, bytes(80))
            notification_id, caller, number, *arguments = struct.unpack_from(
                "QI4xi12xQQ", notification
            )
            if number in (KILL, TGKILL):
                target, signal_number = (ctypes.c_int(value).value for value in arguments)
                if os.path.exists(f"/proc/{caller}/task/{target}"):  # its own process
                    error, flags = CONTINUE
                elif number == KILL:
                    error, flags = _send_signal(target, signal_number, process_group), 0
                else:
                    error, flags = errno.EPERM, 0
            else:
                error, flags = CONTINUE if can_fork() else (errno.EAGAIN, 0)
            fcntl.ioctl(
                listener, NOTIFY_SEND, struct.pack("QqiI", notification_id, 0, -error, flags)
            )
    os.close(listener)


def _send_signal(pid: int, signal_number: int, process_group: int) -> int:
    """Signal `pid` if it is in `process_group`, and return the errno or 0.

    Landlock confines signals only from version 6. A pidfd cannot reach a process that reuses `pid`.
    """
    try:
        with contextlib.ExitStack() as stack:
            pidfd = call_libc("syscall", PIDFD_OPEN, pid, 0)
            stack.callback(os.close, pidfd)
            if os.getpgid(pid) != process_group:
                return errno.EPERM
            call_libc("syscall", PIDFD_SEND_SIGNAL, pidfd, signal_number, 0, 0)
    except OSError as error:
        return error.errno or errno.EPERM
    return 0


def _build_bpf_program(landlock_version: int, supervised: bool) -> bytes:
    on_fork = seccomp.NOTIFY if supervised else seccomp.ERRNO(errno.EAGAIN)
    on_signal = seccomp.NOTIFY if supervised else seccomp.ERRNO(errno.EPERM)
    rules = seccomp.SyscallFilter(seccomp.ERRNO(errno.ENOSYS))  # the C library has fallbacks

    def allow_values(name: str, argument: int, mask: int, *values: int) -> None:
        for value in values:
            rules.add_rule(
                seccomp.ALLOW, name, seccomp.Arg(argument, seccomp.MASKED_EQ, mask, value)
            )

    for names, action in [
        (ALLOWED, seccomp.ALLOW),
        (IGNORED, seccomp.ERRNO(0)),
        (UNSUPPORTED, seccomp.ERRNO(errno.ENOTSUP)),
        (REFUSED, seccomp.ERRNO(errno.EPERM)),
        ("kill tgkill", seccomp.ALLOW if landlock_version >= 6 else on_signal),
        ("fork vfork", on_fork),
    ]:
        for name in names.split():
            rules.add_rule(action, name)
    int_mask = 0xFFFF_FFFF
    for name, flags in [("open", 1), ("openat", 2)]:
        # Before version 3, Landlock lets a file that may only be read be opened and emptied.
        truncating = os.O_TRUNC | os.O_WRONLY, os.O_TRUNC | os.O_RDWR
        allow_values(name, flags, os.O_TRUNC, 0)
        allow_values(name, flags, os.O_TRUNC | os.O_ACCMODE, *truncating)
    allow_values("clone", 0, CLONE_THREAD | CLONE_OTHERS, CLONE_THREAD)
    rules.add_rule(
        on_fork, "clone", seccomp.Arg(0, seccomp.MASKED_EQ, CLONE_THREAD | CLONE_OTHERS, 0)
    )
    allow_values(
        "socketpair", 1, 0xF, socket.SOCK_STREAM
    )  # a datagram could be sent to any address
    allow_values("mknod", 1, 0o170000, stat.S_IFIFO)
    allow_values("mknodat", 2, 0o170000, stat.S_IFIFO)
    for name in ("prlimit64", "getpgid", "getsid", "sched_getparam", "sched_getscheduler"):
        allow_values(name, 0, int_mask, 0)  # 0 is the calling process
    allow_values("getpriority", 1, int_mask, 0)
    # These would change how the meter counts time, so they only report success.
    for name, pid_index in [("setpriority", 1), ("sched_setaffinity", 0)]:
        rules.add_rule(
            seccomp.ERRNO(0), name, seccomp.Arg(pid_index, seccomp.MASKED_EQ, int_mask, 0)
        )
    flag_commands = fcntl.F_GETFD, fcntl.F_SETFD, fcntl.F_GETFL, fcntl.F_SETFL
    allow_values("fcntl", 1, int_mask, *flag_commands, fcntl.F_DUPFD, fcntl.F_DUPFD_CLOEXEC)
    for lock in (fcntl.F_SETLK, fcntl.F_SETLKW):  # SQLite's; no file is shared, so none is needed
        rules.add_rule(seccomp.ERRNO(0), "fcntl", seccomp.Arg(1, seccomp.MASKED_EQ, int_mask, lock))
    allow_values(
        "ioctl", 1, int_mask, termios.FIOCLEX, termios.FIONCLEX, termios.FIONBIO, termios.FIONREAD
    )
    with tempfile.TemporaryFile() as file:
        rules.export_bpf(file)
        file.seek(0)
        return file.read()
