"""The machine of a workload, from its sysinfo.csv or from rocprofv3's agent_info.csv."""

import csv
import io
import re
from contextlib import suppress
from datetime import datetime, timedelta, timezone

from dateutil import parser as dates

from counterhouse.common.ranges import is_in_range
from counterhouse.common.times import MAX_LENGTH
from counterhouse.ingest.readers.base import Facts

# Our name, and then its columns in sysinfo.csv 2 and later, in 1.x, and in agent_info.csv.
_MACHINE = {
    "host": ("hostname", "host_name"),
    "cpu_model": ("cpu_model", "host_cpu"),
    "gpu_model": ("gpu_model", "product_name", "name"),
    "gpu_arch": ("gpu_arch", "gpu_soc"),
    "compute_partition": ("compute_partition",),
}
_SPECS = {
    "max_clock": ("MHz", "max_sclk", "sclk", "max_engine_clk_fcompute"),  # never cur_sclk, which is the idle clock
    "compute_units": ("", "cu_per_gpu", "numcu", "cu_count"),
    "xcds": ("", "num_xcd", "num_xcc"),
    "l2_channels": ("", "total_l2_chan", "l2banks"),
    "scalar_caches": ("", "sqc_per_gpu", "numsqc"),
    "max_waves_per_cu": ("", "max_waves_per_cu", "maxwavespercu"),
    "lds_banks": ("", "lds_banks_per_cu"),
    "shader_engines": ("", "se_per_gpu", "numse"),
    "mem_bandwidth": ("GB/s", "hbm_bw", "hbmbw"),
}
_HBM_CHANNEL_BYTES = 32
# Only abbreviations that name one zone: CST and IST each name several.
_ZONE_HOURS = {
    "UTC": 0,
    "GMT": 0,
    "EST": -5,
    "EDT": -4,
    "CDT": -5,
    "MST": -7,
    "MDT": -6,
    "PST": -8,
    "PDT": -7,
    "CET": 1,
    "CEST": 2,
}


def describe(facts: Facts, name: str, content: bytes, gpus: list[str | None]) -> str | None:
    """Fills in what the file says. Returns why it could not be used, if so."""
    text = content.decode().strip()
    try:
        table = csv.DictReader(io.StringIO(text), delimiter=max(",;\t", key=text.partition("\n")[0].count))
        rows = [{key.strip().lower(): (value or "").strip() for key, value in row.items() if key} for row in table]
    except csv.Error as error:
        return f"it is not valid CSV: {error}"
    if "agent_info" in name:
        rows = _agents(rows, gpus)
    if not rows or not rows[0].keys() & {"gpu_arch", "gpu_soc"}:
        return "it does not describe one kind of GPU"
    row = rows[0]
    facts.machine = {key: value for key, names in _MACHINE.items() if (value := _first(row, names)) and value != "NA"}
    facts.benchmark = row.get("workload_name") or None
    facts.started_at = _time(_first(row, ("timestamp", "date")) or "")
    figures = {
        spec: _figure(value) for spec, (_, *names) in _SPECS.items() if (value := _first(row, names)) is not None
    }
    # Since 3.8 the channels have another name, and the memory clock is optional.
    channels = row.get("num_hbm_channels", row.get("num_memory_channels") if row.get("max_mclk") else None)
    # Cards with other memory than HBM have channels of another width.
    if "mem_bandwidth" not in figures and channels is not None and not row.get("gpu_arch", "").startswith("gfx1"):
        figures["mem_bandwidth"] = _figure(row.get("max_mclk", "")) / 1000 * _HBM_CHANNEL_BYTES * _figure(channels)
    if 0 < figures.get("max_clock", 0) < 50:  # 2.100, with a thousands point
        figures["max_clock"] = 0
    if facts.machine.get("compute_partition") == "CPX":  # one die each, though version 3.0 reports two
        figures["xcds"] = 1
    facts.specs |= {spec: f"{figure:.12g} {_SPECS[spec][0]}".strip() for spec, figure in figures.items()}
    facts.partitioned = bool(
        re.search(r"[CDQT]PX|NPS[2-8]", f"{row.get('compute_partition')} {row.get('memory_partition')}")
    )
    return None


def _agents(rows: list[dict[str, str]], gpus: list[str | None]) -> list[dict[str, str]]:
    """Returns the rows of the GPUs that ran the kernels, or none if those GPUs differ."""
    rows = [row | {"gpu_arch": row.get("name", "")} for row in rows if row.get("agent_type") == "GPU"]
    numbers = {(gpu or "").removeprefix("Agent ") for gpu in gpus}
    used = [row for row in rows if row.get("logical_node_id", row.get("node_id")) in numbers] or rows
    return used if len({(row["gpu_arch"], row.get("cu_count")) for row in used}) == 1 else []


def _first(row: dict[str, str], names: tuple[str, ...] | list[str]) -> str | None:
    return next((row[name] for name in names if name in row), None)


def _figure(text: str) -> float:
    """Parses a spec's number. A blank or unusable one gives zero, which the run reports later."""
    is_number = re.fullmatch(r"\d{1,12}(\.\d+|,\d\d?)?([eE]\+?\d{1,2})?", text)
    return figure if is_number and is_in_range(figure := float(text.replace(",", "."))) else 0.0


def _time(text: str) -> datetime | None:
    """Parses the time in sysinfo.csv. Unlike `parse_time`, it ignores unknown zones and reads 01/02 month first."""
    stamp, _, zone = text[:MAX_LENGTH].rstrip(")").partition("(")
    with suppress(ValueError, ArithmeticError):  # a locale's own spelling: the run then has its file's time
        moment = dates.parse(stamp, ignoretz=True) if re.search(r"\d{4}", stamp) else None
        if moment and zone in _ZONE_HOURS:
            return moment.replace(tzinfo=timezone(timedelta(hours=_ZONE_HOURS[zone])))
        return moment
    return None
