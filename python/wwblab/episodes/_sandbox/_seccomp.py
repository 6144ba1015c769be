"""The system calls that a calculation may not make, as a classic BPF program for bubblewrap."""

import errno
import struct

# machine -> (its AUDIT_ARCH value, its column below)
MACHINES = {"x86_64": (0xC000003E, 0), "aarch64": (0xC00000B7, 1)}

# name -> (number on x86-64, number on AArch64, the error returned)
_DENIED = {
    # RLIMIT_NPROC does not bind root, and each child would get limits of its own.
    "clone": (56, 220, errno.EAGAIN),
    "fork": (57, None, errno.EAGAIN),
    "vfork": (58, None, errno.EAGAIN),
    "clone3": (435, 435, errno.EAGAIN),
    # An empty network namespace does not cover every address family.
    "socket": (41, 198, errno.EACCES),
    "io_uring_setup": (425, 425, errno.EPERM),
    # Memory that RLIMIT_AS does not count.
    "memfd_create": (319, 279, errno.EPERM),
    "memfd_secret": (447, 447, errno.EPERM),
    "shmget": (29, 194, errno.EPERM),
    "semget": (64, 190, errno.EPERM),
    "msgget": (68, 186, errno.EPERM),
    # A new user namespace could mount a disk with no size limit.
    "unshare": (272, 97, errno.EPERM),
    # The host's keyrings and kernel log, and interfaces that no calculation needs.
    "add_key": (248, 217, errno.EPERM),
    "request_key": (249, 218, errno.EPERM),
    "keyctl": (250, 219, errno.EPERM),
    "syslog": (103, 116, errno.EPERM),
    "ptrace": (101, 117, errno.EPERM),
    "bpf": (321, 280, errno.EPERM),
    "perf_event_open": (298, 241, errno.EPERM),
    "userfaultfd": (323, 282, errno.EPERM),
}

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_ALLOW, _ERRNO, _KILL = 0x7FFF0000, 0x00050000, 0x80000000
_NUMBER_OFFSET, _ARCH_OFFSET = 0, 4
_X32_BIT = 0x40000000


def program(machine: str) -> bytes:
    """Return the filter. Each step is (operation, steps to skip if true, if false, operand)."""
    arch, column = MACHINES[machine]
    steps = [
        # The 32-bit calling conventions number their calls differently.
        (_LOAD, 0, 0, _ARCH_OFFSET),
        (_IF_EQUAL, 1, 0, arch),
        (_RETURN, 0, 0, _KILL),
        (_LOAD, 0, 0, _NUMBER_OFFSET),
        (_IF_AT_LEAST, 0, 1, _X32_BIT),
        (_RETURN, 0, 0, _KILL),
    ]
    for *numbers, error in _DENIED.values():
        if (number := numbers[column]) is not None:
            steps += [(_IF_EQUAL, 0, 1, number), (_RETURN, 0, 0, _ERRNO | error)]
    steps.append((_RETURN, 0, 0, _ALLOW))
    return b"".join(struct.pack("=HBBI", *step) for step in steps)
