"""Makes runs of a monitor's polls. A round over the GPUs is a sample, and one host's GPUs of one model are a run."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from itertools import pairwise
from statistics import median

from counterhouse.ingest.readers.base import Dump, Facts, Recording, Reject, Traits
from counterhouse.ingest.readers.nvidia import common
from counterhouse.ingest.readers.nvidia.common import Reading
from counterhouse.warehouse.schemas import Row


@dataclass
class Poll:
    """What a monitor printed of one GPU or MIG instance at one time."""

    scope: str
    values: dict[str, tuple[float | None, str | None]]  # each field's value, or None for a blank, and its unit
    machine: dict[str, str] = field(default_factory=dict)
    specs: dict[str, str] = field(default_factory=dict)
    time: datetime | None = None


def dump_of_polls(format: str, polls: list[Poll], rejects: list[Reject]) -> Dump:
    by_machine = defaultdict(list)
    for poll in (one for one in polls if one.values):
        by_machine[poll.machine.get("host"), poll.machine.get("gpu_model")].append(poll)
    if not by_machine:
        raise common.refusal(rejects, f"holds the header of {format}, but no value")
    return Dump([_recording(format, own, rejects) for own in by_machine.values()], rejects[: common.MAX_REJECTS])


def _recording(format: str, polls: list[Poll], rejects: list[Reject]) -> Recording:
    """The nth time that a GPU gives a field belongs to the nth round, in whatever order the lines come."""
    turns = Counter[tuple[str, str]]()
    times: dict[int, datetime | None] = {}
    with_values = {
        (poll.scope, name) for poll in polls for name, (value, _) in poll.values.items() if value is not None
    }
    started, readings = set(), []
    for poll in polls:
        for name, (value, unit) in poll.values.items():
            key = poll.scope, name
            times.setdefault(turn := turns[key], poll.time)
            turns[key] += 1
            if value is not None:
                started.add(key)
                readings.append(Reading(turn, *key, value, unit))
            elif key in with_values:  # DCGM's first rounds are blank as a matter of course, like an idle counter
                readings.append(Reading(turn, *key, None, unit, "not counted", None if key in started else 100))
            else:
                readings.append(Reading(turn, *key, None, unit, "not supported"))
    machine = {"gpu_arch": "nvidia"} | polls[0].machine
    traits = Traits(
        scope_kind="gpu",
        levels=sorted({name for _, name in turns}),
        check_all_events=False,
        model_keys=common.GPU_KEYS,
        names_model="gpu_model" in machine,
    )
    facts = Facts(format=format, traits=traits, events=[], readings=0, machine=machine, specs=polls[0].specs)
    facts.started_at = times[0]
    return common.recording(facts, _samples(list(times.values())), readings, rejects)


def _samples(times: list[datetime | None]) -> list[Row]:
    """A round stands for the time since the one before it, and the first for the usual time."""
    # A time with a zone cannot be compared with one that has none.
    known = [time for time in times if time and times[0] and bool(time.tzinfo) == bool(times[0].tzinfo)]
    steps = [(later - earlier).total_seconds() for earlier, later in pairwise(known)]
    if len(known) < len(times) or not steps or min(steps) <= 0:
        return [{"sample": at, "duration_s": None} for at in range(len(times))]
    steps.insert(0, median(steps))
    return [
        {"sample": at, "time_s": steps[0] + (time - known[0]).total_seconds(), "duration_s": step}
        for at, (time, step) in enumerate(zip(known, steps, strict=True))
    ]
