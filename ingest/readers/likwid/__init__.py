"""Reads likwid-perfctr. A sample is a region, and a scope a hardware thread. Groups are as if multiplexed."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

import pyarrow as pa

from counterhouse.ingest.readers.base import Caveat, Dump, Facts, Recording, Reject, Traits, UnreadableError, set_aside
from counterhouse.ingest.readers.likwid.tables import Block, Values, read_blocks
from counterhouse.ingest.readers.long_text import Text
from counterhouse.warehouse.schemas import READINGS, SAMPLES, Row

_STATISTICS = ("Sum", "Min", "Max", "Avg")
_OF_CORES = re.compile(r"(FIXC|PMC|TMP|TMA|VTG|GPU|ROCM)\d+(:.*)?")  # every other counter belongs to a socket
_OF_CHANNEL = re.compile(r"(MBOX|UMC)(\d+)C\d+(:.*)?")
_OF_BOX = re.compile(r"([A-Z][A-Z0-9]*?[A-Z])(\d+)(C\d+|FIX)(:.*)?")
_INSTRUCTIONS = re.compile(r"INSTR_RETIRED_ANY|INST_RETIRED|RETIRED_INSTRUCTIONS")
# likwid's own metrics that ours are held against, and the amount in one unit of each over a second.
_PRINTED_RATES = {
    r"Memory read bandwidth \[MBytes/s\]": ("bytes_read", 1e6),
    r"Memory write bandwidth \[MBytes/s\]": ("bytes_written", 1e6),
    r"Memory bandwidth \[MBytes/s\]": ("bytes_moved", 1e6),
    r"DP \[?MFLOP/s\]?": ("double_operations", 1e6),
    r"SP \[?MFLOP/s\]?": ("single_operations", 1e6),
    r"Power( PKG)? \[W\]": ("package_energy", 1),
    r"Power DRAM \[W\]": ("dram_energy", 1),
}
_LEAST_PRINTED = 0.1  # with four decimals, a smaller figure has too few digits to compare
_TIMELINE = re.compile(
    rb"(?m)^# GID[|,]MetricsCount|\A(?:\d+[ ,]\d+[ ,]\d+[ ,]\d\.\d{6,}e-0\d(?:[ ,][-+.\deinfa]+){4,}\r?\n)"
)


def read(text: Text, _companions: Mapping[str, Text]) -> Dump | None:
    if not isinstance(text, bytes):
        return None
    has_banner, rejects = b"CPU type:" in text and b"CPU name:" in text, list[Reject]()
    may_have_table = b"Counter" in text and re.search(rb'Event"?[\s|,;]+"?Counter', text)
    blocks = read_blocks(text, rejects) if may_have_table else []
    if not blocks:
        _refuse_if_likwid(text, rejects, has_banner=has_banner)
        return None
    runs: list[dict[tuple[str | None, str, bool], Block]] = [{}]
    for block in blocks:
        if (key := (block.region, block.group, _is_gpu(block))) in runs[-1]:
            runs.append({})
        runs[-1][key] = block
    return Dump([_recording(list(own.values()), rejects) for own in runs], rejects)


def _refuse_if_likwid(content: bytes, rejects: list[Reject], *, has_banner: bool) -> None:
    if _TIMELINE.search(content if has_banner else content[:4096]):
        raise UnreadableError(
            "likwid's timeline mode (-t) prints only its own metrics, and no counts; record without -t"
        )
    if rejects:
        raise UnreadableError(rejects[0].reason, rejects[0].line)
    if has_banner and b"CPU clock:" in content:
        error = re.search(rb"(?m)^(?:Cannot read group|Access to|Setup of|Unable to|ERROR - (?!\[)).*", content)
        why = f": {error[0].decode().strip()[:120]}" if error else ""
        raise UnreadableError(f"likwid-perfctr printed no table of counts{why}")


def _is_gpu(block: Block) -> bool:
    return any(scope.startswith("GPU") for values in block.events.values() for scope in values)


def _recording(blocks: list[Block], rejects: list[Reject]) -> Recording:
    regions: dict[tuple[str | None, bool], list[Block]] = defaultdict(list)
    for block in blocks:
        regions[block.region, _is_gpu(block)].append(block)
    has_regions = len(regions) > 1 or blocks[0].region is not None
    samples, readings, leads = list[Row](), list[Row](), _socket_leads(blocks)
    for sample, ((region, _), own) in enumerate(regions.items()):
        times = [_seconds(block) for block in own]
        total = sum(filter(None, times)) if all(times) else None
        samples.append({"sample": sample, "duration_s": total, "kernel": (region or "all") if has_regions else None})
        for block, seconds in zip(own, times, strict=True):
            share = (
                {"running_pct": 100 * (seconds or 0) / total, "event_group": block.group}
                if total and len(own) > 1
                else {}
            )
            readings += ({"sample": sample} | row | share for row in _readings(block, leads))
    banner, events = blocks[0].banner, list(dict.fromkeys(row["event"] for row in readings))
    specs = {"sockets": str(sockets)} if (sockets := len(leads - {"all"})) else {}
    if clock := re.fullmatch(r"(\d{1,9}(?:[.,]\d{0,20})?) ?([GM]Hz)", banner.get("clock", "")):
        specs |= (
            {"nominal_clock": f"{clock[1].replace(',', '.')} {clock[2]}"} if float(clock[1].replace(",", ".")) else {}
        )
    message = "a run's value pools its regions, which may overlap; kernel_metrics has each one's"
    facts = Facts(
        format="likwid",
        traits=Traits(
            sample_kind="region" if has_regions else "interval",
            scope_kind="all" if {row["scope"] for row in readings} == {"all"} else "cpu",
            levels=[event for event in events if event.startswith(("TEMP_", "VOLTAGE_"))],
            scaled=not any("running_pct" in row for row in readings),
        ),
        events=events,
        readings=len(readings),
        duration_s=None if has_regions else samples[0]["duration_s"],
        machine={"cpu_model": banner["name"]} if banner.get("name") else {},
        specs=specs,
        caveats=set_aside(rejects)
        + [Caveat(rule="regions", message=message, affects="amounts", severity="ok")] * (len(regions) > 1),
    )
    return Recording(facts, pa.Table.from_pylist(samples, SAMPLES), [pa.Table.from_pylist(readings, READINGS)])


def _by_scope(values: Values, statistic: str = "Sum") -> dict[str, float]:
    """The threads' values. STAT tables repeat them, and are used only where they stand alone."""
    threads = {scope: value for scope, value in values.items() if scope not in _STATISTICS}
    return {scope: value for scope, value in (threads or {"all": values.get(statistic)}).items() if value is not None}


def _runtimes(block: Block) -> dict[str, float]:
    return _by_scope(block.times.get("RDTSC Runtime [s]") or block.metrics.get("Runtime (RDTSC) [s]") or {}, "Max")


def _seconds(block: Block) -> float | None:
    return max(_runtimes(block).values(), default=None) or None


def _socket_leads(blocks: list[Block]) -> set[str]:
    """The threads under which a socket's counts stand. The others have zeros for them."""
    of_sockets = (
        own for block in blocks for (_, counter), own in block.events.items() if not _OF_CORES.fullmatch(counter)
    )
    return {scope for values in of_sockets for scope, value in _by_scope(values).items() if value}


def _readings(block: Block, leads: set[str]) -> Iterator[Row]:
    idle = {scope for scope, seconds in _runtimes(block).items() if not seconds and _seconds(block)}
    channels = {name: _OF_CHANNEL.fullmatch(name[1]) for name in block.events}
    in_use = {found[2] for name, found in channels.items() if found and any(_by_scope(block.events[name]).values())}
    for (name, counter), values in block.events.items():
        channel, box = channels[name, counter], _OF_BOX.fullmatch(counter)
        if name == "MERGE" or (channel and channel[2] not in in_use):
            continue
        event = f"{box[1].lower()}_{box[2]}/{name}/" if box else f"dfc/{name}/" if counter.startswith("DFC") else name
        for scope, value in _by_scope(values, "Avg" if name.startswith("TEMP_") else "Sum").items():
            if scope not in idle and (_OF_CORES.fullmatch(counter) or scope in leads):
                unit = "Joules" if counter.startswith("PWR") else None
                yield {"scope": scope, "event": event, "value": value, "unit": unit, "status": "ok"}
    for scope, event, value in _printed_amounts(block) if not _is_gpu(block) else ():
        yield {"scope": scope, "event": f"likwid/{event}/", "value": value, "status": "ok"}


def _printed_amounts(block: Block) -> Iterator[tuple[str, str, float]]:
    """likwid's own metrics, turned back into amounts, which add over threads and regions as counts do."""
    runtimes = _runtimes(block)
    for pattern, (event, factor) in _PRINTED_RATES.items():
        for values in (own for name, own in block.metrics.items() if re.fullmatch(pattern, name)):
            rates = _by_scope(values)
            if all(rate >= _LEAST_PRINTED for rate in rates.values() if rate):
                yield from (
                    (one, event, rate * factor * runtimes[one])
                    for one, rate in rates.items()
                    if rate and one in runtimes
                )
    for (name, _), counts in block.events.items():
        for scope, cpi in _by_scope(block.metrics.get("CPI", {})).items() if _INSTRUCTIONS.fullmatch(name) else ():
            if scope != "all" and cpi >= _LEAST_PRINTED and (instructions := counts.get(scope)):
                yield scope, "cycles", cpi * instructions
