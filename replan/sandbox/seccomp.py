"""A filter that refuses the system calls which builds and tests do not need, and which escapes and spying do."""

import errno
import platform
import socket
import struct

from replan.plans.errors import Fault

_ARCHITECTURES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}  # a column below, and its AUDIT_ARCH
_SOCKET = (41, 198)
_REFUSED = {
    "ptrace": (101, 117),
    "syslog": (103, 116),
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    "perf_event_open": (298, 241),
    "open_by_handle_at": (304, 265),
    "process_vm_readv": (310, 270),
    "process_vm_writev": (311, 271),
    "bpf": (321, 280),
    "userfaultfd": (323, 282),
    "io_uring_setup": (425, 425),
    "pidfd_getfd": (438, 438),
}
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_NUMBER, _ARCHITECTURE, _FIRST_ARGUMENT = 0, 4, 16  # offsets in struct seccomp_data
_ALLOW, _DENY = 0x7FFF0000, 0x00050000 | errno.EPERM
_X32 = 0x40000000


def program() -> bytes:
    """Classic BPF, as `bwrap --seccomp` reads it."""
    if platform.machine() not in _ARCHITECTURES:
        raise Fault(f"The sandbox cannot run on {platform.machine()}. Use an x86-64 or ARM64 worker.", curable=False)
    column, architecture = _ARCHITECTURES[platform.machine()]
    deny = (_RETURN, 0, 0, _DENY)
    # Another ABI has other numbers, and would slip past the list.
    steps = [(_LOAD, 0, 0, _ARCHITECTURE), (_IF_EQUAL, 1, 0, architecture), deny]
    steps += [(_LOAD, 0, 0, _NUMBER), (_IF_AT_LEAST, 0, 1, _X32), deny]
    for numbers in _REFUSED.values():
        steps += [(_IF_EQUAL, 0, 1, numbers[column]), deny]
    # A network namespace does not confine the sockets that lead to a virtual machine's host.
    steps += [(_IF_EQUAL, 0, 3, _SOCKET[column]), (_LOAD, 0, 0, _FIRST_ARGUMENT), (_IF_EQUAL, 0, 1, socket.AF_VSOCK)]
    steps += [deny, (_RETURN, 0, 0, _ALLOW)]
    return b"".join(struct.pack("HBBI", *step) for step in steps)
