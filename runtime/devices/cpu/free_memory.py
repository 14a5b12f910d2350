"""How much memory a run can take."""

from pathlib import Path

import psutil

_CONTAINER = Path("/sys/fs/cgroup")


def free_memory() -> int:
    """psutil sees the whole machine, but a container is killed, with no error to catch, at its own limit."""
    available: int = psutil.virtual_memory().available
    try:
        limit = int((_CONTAINER / "memory.max").read_text(encoding="ascii"))
        usage = dict(line.split() for line in (_CONTAINER / "memory.stat").read_text(encoding="ascii").splitlines())
    except (OSError, ValueError):  # no container, or the limit is "max"
        return available
    return max(min(available, limit - int(usage.get("anon", 0))), 0)
