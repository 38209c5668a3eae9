"""pmu_config.json: which event each number on a line is. Events get perf's spelling, with APerf's name as `name=`."""

import re
from dataclasses import dataclass, field
from typing import Any

from counterhouse.catalog.event_names import parse_event
from counterhouse.common.json_text import parse_json
from counterhouse.common.text import decoded
from counterhouse.ingest.readers.base import Reject

# Before v0.1.15 a run has no such file. On Graviton every release has counted these, over cycles or instructions.
_GRAVITON = {
    **{"ipc": 0x8, "stall-frontend-pkc": 0x23, "stall-backend-pkc": 0x24, "branch-mpki": 0x10, "inst-l1-mpki": 0x1},
    **{"data-l1-mpki": 0x3, "l2-mpki": 0x17, "l3-mpki": 0x37, "inst-tlb-mpki": 0x2, "inst-tlb-tw-pki": 0x35},
    **{"data-tlb-mpki": 0x5, "data-tlb-tw-pki": 0x34, "code-sparsity": 0x11C, "strex-spec-pki": 0x6F},
}


@dataclass
class Config:
    by_metric: dict[str, list[str]] = field(default_factory=dict)  # a grouped line's events, in order
    by_name: dict[str, str] = field(default_factory=dict)  # an ungrouped line's event
    scales: list[str] = field(default_factory=list)

    @property
    def signature(self) -> str:
        """Returns the event codes and scales as text, which identifies the chip that APerf chose them for."""
        events = [*self.by_name.values(), *(event for events in self.by_metric.values() for event in events)]
        codes = sorted({parse_event(event).name for event in events})
        return " ".join(["aperf", *codes, *(f"scale={scale}" for scale in sorted(set(self.scales))), "end"])


def read_config(content: bytes | None, first_record: str, rejects: list[Reject]) -> Config:
    try:
        if content is not None:
            document = parse_json(decoded(content))
            return _legacy(document) if isinstance(document, list) else _current(document)
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        rejects.append(Reject(None, f"pmu_config.json was left out: it is not as APerf writes it ({cause})"))
    if " code-sparsity;" in first_record:
        over = {name: "r11" if name == "ipc" or name.endswith("pkc") else "r8" for name in _GRAVITON}
        return Config({name: [f"r{code:x}", over[name]] for name, code in _GRAVITON.items()})
    rejects.append(Reject(None, "without pmu_config.json the events are not known, so only ipc is computed"))
    return Config({"ipc": ["instructions", "cycles"]})


def _legacy(metrics: list[Any]) -> Config:
    by_metric = {
        metric["name"]: [
            _named(f"cpu/config={int(one['config']):#x}/", one["name"]) for one in metric["nrs"] + metric["drs"]
        ]
        for metric in metrics
    }
    return Config(by_metric, scales=[str(metric["scale"]) for metric in metrics])


def _current(document: Any) -> Config:
    config = Config(by_name={name: _named(event, name) for name, event in document["events"].items()})
    for metric, expression in document["metrics"].items():
        words = set(re.findall(r"[\w.]+", expression))
        config.by_metric[metric] = [config.by_name[name] for name in sorted(words & config.by_name.keys())]
        config.scales += [word for word in words if word.isdigit()]
    return config


def _named(event: str, name: str) -> str:
    return (
        f"{event[:-1]},name={re.sub(r'[^A-Za-z0-9_.-]', '_', name)}/" if event.endswith("/") and "=" in event else event
    )
