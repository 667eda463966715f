"""The systems that the embedded stack and a worker can run on. Every command asks, so this imports little."""

import platform
import sys

from replan.plans.errors import ReplanError

PROCESSORS = ("x86_64", "aarch64")

_NAMES = {"darwin": "macOS", "win32": "Windows", "cygwin": "Windows"}


def require_supported() -> None:
    if sys.platform != "linux":
        name = _NAMES.get(sys.platform, sys.platform)
        cure = "WSL 2" if name == "Windows" else "a Linux virtual machine or container"
        raise ReplanError(f"Replan runs only on Linux, which its sandbox needs, and this is {name}. Use {cure}.")
    if platform.machine() not in PROCESSORS:
        raise ReplanError(
            f"Replan runs only on x86-64 and ARM64, and this processor is {platform.machine() or 'unknown'}. "
            "Use a machine or a virtual machine with one of those."
        )
