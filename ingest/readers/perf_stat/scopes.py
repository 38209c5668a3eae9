"""What the names of perf's scopes say about where they lie."""

import re

from counterhouse.common.arrays import Floats, Mask


def socket_of(scope: str) -> int | None:
    found = re.match(r"S(\d{1,9})\b", scope)
    return int(found[1]) if found else None


def enclosing_cgroups(scope: str) -> list[str]:
    """The names that the cgroups around a cgroup may have. `all` contains every one."""
    found = re.fullmatch(r"((?:CPU|N|S)\d\S*) (.+)", scope)
    place, cgroup = (found[1], found[2]) if found else ("", scope)
    steps = [step for step in cgroup.split("/") if step]
    paths = ["/".join(steps[:length]) for length in range(len(steps))]
    outer = [f"{place} {spelling}".strip() for path in paths for spelling in (f"/{path}", path, f"{path}/") if spelling]
    return [] if scope == "all" else [*outer, place or "all"]


def is_in_scope(cpus: Floats) -> Mask:
    """perf 6.1 prints an uncore event on every core, with 0 CPUs on all but one."""
    return cpus != 0
