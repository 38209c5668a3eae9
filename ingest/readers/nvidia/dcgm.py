"""Reads DCGM's two outputs: the table of `dcgmi dmon`, and a scrape of dcgm-exporter."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime

from counterhouse.common.ranges import TIME_RANGE, is_time_in_range
from counterhouse.ingest.readers.base import Dump, Reject
from counterhouse.ingest.readers.long_text import Text, head_of
from counterhouse.ingest.readers.nvidia import common
from counterhouse.ingest.readers.nvidia.rounds import Poll, dump_of_polls

# Each field's name after DCGM_FI_, with its tag in dmon and its unit. A ratio is a plain count.
_MOST_GPUS = 32  # as in DCGM
_FIELDS = {
    "PROF_GR_ENGINE_ACTIVE": ("GRACT", "count"),
    "PROF_SM_ACTIVE": ("SMACT", "count"),
    "PROF_SM_OCCUPANCY": ("SMOCC", "count"),
    "PROF_DRAM_ACTIVE": ("DRAMA", "count"),
    "PROF_PIPE_TENSOR_ACTIVE": ("TENSO", "count"),
    "PROF_PIPE_FP64_ACTIVE": ("FP64A", "count"),
    "PROF_PIPE_FP32_ACTIVE": ("FP32A", "count"),
    "PROF_PIPE_FP16_ACTIVE": ("FP16A", "count"),
    "PROF_PCIE_TX_BYTES": ("PCITX", "B/s"),
    "PROF_PCIE_RX_BYTES": ("PCIRX", "B/s"),
    "PROF_NVLINK_TX_BYTES": ("NVLTX", "B/s"),
    "PROF_NVLINK_RX_BYTES": ("NVLRX", "B/s"),
    "DEV_GPU_UTIL": ("GPUTL", "percent"),
    "DEV_MEM_COPY_UTIL": ("MCUTL", "percent"),
    "DEV_POWER_USAGE": ("POWER", "W"),
    "DEV_TOTAL_ENERGY_CONSUMPTION": ("TOTEC", "mJ"),
    "DEV_SM_CLOCK": ("SMCLK", "MHz"),
    "DEV_MEM_CLOCK": ("MMCLK", "MHz"),
    "DEV_FB_TOTAL": ("FBTTL", "MiB"),
    "DEV_FB_USED": ("FBUSD", "MiB"),
    "DEV_FB_FREE": ("FBFRE", "MiB"),
    "DEV_FB_RESERVED": ("FBRSV", "MiB"),
    "DEV_GPU_TEMP": ("TMPTR", None),
    "DEV_MEMORY_TEMP": ("MMTMP", None),
}
_FIELD_OF_TAG = {tag: f"DCGM_FI_{name}" for name, (tag, _) in _FIELDS.items()}
_UNITS = {f"DCGM_FI_{name}": unit for name, (_, unit) in _FIELDS.items()}
# Each of these, plus 0 to 3, stands for a blank. A double cannot tell the last one's four codes apart.
_BLANK_CODES = {float(first + code) for first in (0x7FFFFFF0, 1 << 47, 0x7FFFFFFFFFFFFFF0) for code in range(4)}
_BLANK_WORDS = re.compile(r"n/a|nan|<<<.*>>>", re.I)
_OF_AN_INSTANCE = re.compile(r"DCGM_FI_(PROF_(?!PCIE|NVLINK)|DEV_FB_)")  # MIG repeats the GPU's other fields
_DMON_HEADER = re.compile(r"^[ \t]*# ?Entity[ \t]+(\w.*)", re.I | re.M)
_DMON_ROW = re.compile(r"\s*(GPU(?:-C?I)?)\s+(\d+)\s(.*)", re.I)
_SERIES = re.compile(r"\s*(DCGM_\w+)\{(.*)\}\s+(\S+)(?:\s+(\d{13}))?\s*", re.I)
_SERIES_START = re.compile(r"^[ \t]*DCGM_FI_\w+\{", re.I | re.M)


def read_dmon(text: Text, _companions: Mapping[str, Text]) -> Dump | None:
    head = head_of(text, 1 << 16)
    if b"entity" not in head.lower() or not _DMON_HEADER.search(common.plain(head)):
        return None
    fields: list[str] = []
    polls, rejects, instance = [], [], ""
    for at, line in enumerate(common.lines_of(text, "dcgmi dmon"), 1):
        if header := _DMON_HEADER.match(line):
            fields = [_FIELD_OF_TAG.get(tag, tag) for tag in header[1].upper().split()]
        elif fields and (row := _DMON_ROW.match(line)):
            kind, cells = row[1].upper(), row[3].split()
            if len(cells) != len(fields):
                rejects.append(Reject(at, f"has {len(cells)} values where the header has {len(fields)}"))
                continue
            # dmon does not say whose an instance is. It prints a compute instance below its GPU instance.
            instance = f"GPU-I{row[2]}" if kind == "GPU-I" else instance
            scope = f"{instance}/{kind}{row[2]}" if kind == "GPU-CI" and instance else f"{kind}{row[2]}"
            names = [name if kind == "GPU" or _OF_AN_INSTANCE.match(name) else f"{name} of its GPU" for name in fields]
            values = {name: _value(name, cell, at, rejects) for name, cell in zip(names, cells, strict=True)}
            polls.append(Poll(scope, values))
    return dump_of_polls("dcgmi-dmon", polls, rejects)


def read_scrape(text: Text, _companions: Mapping[str, Text]) -> Dump | None:
    head = head_of(text, 1 << 16)
    if b"dcgm_fi_" not in head.lower() or not _SERIES_START.search(head.decode()):
        return None
    polls: list[Poll] = []
    rejects: list[Reject] = []
    first_labels: dict[tuple[str, ...], str] = {}
    before = ""
    for at, line in enumerate(common.lines_of(text, "dcgm-exporter"), 1):
        if not (series := _SERIES.fullmatch(line)):
            rejects += [Reject(at, "is not a whole series")] if _SERIES_START.match(line) else []
            continue
        name, written = series[1].upper(), re.findall(r'\b(\w++)="((?:[^"\\]|\\.)*+)"', series[2])
        labels = {key.lower(): value for key, value in written if value}
        machine = {
            ours: labels[key] for ours, key in (("host", "hostname"), ("gpu_model", "modelname")) if key in labels
        }
        scope = f"GPU{labels.get('gpu') or labels.get('uuid', 0)}"
        if "gpu_i_id" in labels and _OF_AN_INSTANCE.match(name):
            scope += f"/GPU-I{labels['gpu_i_id']}"
        # Within a field's lines, a GPU comes again for each pod or instance that shares it.
        if name != before:
            first_labels, before = {}, name
        if first_labels.setdefault((machine.get("host", ""), labels.get("uuid", ""), scope), series[2]) == series[2]:
            time = datetime.fromtimestamp(int(series[4]) / 1000, UTC) if series[4] else None
            if time and not is_time_in_range(time):
                rejects.append(Reject(at, f"its timestamp is out of range: {TIME_RANGE}"))
                continue
            polls.append(Poll(scope, {name: _value(name, series[3], at, rejects)}, machine, time=time))
    for key in ("host", "gpu_model"):  # labels vary even within a scrape
        if len(told := {poll.machine[key] for poll in polls if key in poll.machine}) == 1:
            for poll in polls:
                poll.machine[key] = min(told)
    return dump_of_polls("dcgm-exporter", polls, rejects)


def _value(name: str, text: str, line: int, rejects: list[Reject]) -> tuple[float | None, str | None]:
    figure, unit = common.number(text), _UNITS.get(name, "count" if name.endswith("_RATIO") else None)
    if figure is None and unit and not _BLANK_WORDS.fullmatch(text):
        rejects.append(common.not_a_number(line, name, text))
    has_no_sensor = name == "DCGM_FI_DEV_MEMORY_TEMP" and figure == 0
    return None if figure in _BLANK_CODES or has_no_sensor else figure, unit


def enclosing_gpus(scope: str) -> list[str]:
    """The scopes that may hold a MIG instance. Where its name does not say which GPU does, it is any of them."""
    if "/" in scope:
        return [scope.partition("/")[0], *enclosing_gpus(scope.partition("/")[0])]
    return [f"GPU{index}" for index in range(_MOST_GPUS)] if scope.startswith("GPU-") else []
