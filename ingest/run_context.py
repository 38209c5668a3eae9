"""What follows for a run from the recordings and files beside it."""

import re
from contextlib import suppress
from typing import NamedTuple

from pydantic import BaseModel

from counterhouse.catalog.units import Unit, parse_unit
from counterhouse.ingest.readers.base import Caveat, Facts
from counterhouse.ingest.run_settings import Declared

THROUGHPUT = "throughput"


class Score(BaseModel, frozen=True):
    value: float
    unit: str | None = None  # any text; a benchmark may count what it likes
    better: str | None = None

    @property
    def known_unit(self) -> Unit | None:
        """Anything unknown that is counted per time, such as frames/s, is taken for operations."""
        as_operations = re.sub(r"^[A-Za-z][\w -]{0,100}?\s*+(/|\bper\b)", "op/", self.unit or "")
        for text in (self.unit or "", as_operations):
            with suppress(ValueError):
                return parse_unit(text)
        return None

    def for_formulas(self, name: str) -> float | None:
        """The value in base units. Formulas take a throughput for operations, so one in bytes is withheld."""
        unit, rates = self.known_unit, [parse_unit(one).dimension for one in ("op/s", "1/s", "")]
        if name == THROUGHPUT and not (unit and unit.dimension in rates):
            return None
        return self.value * (unit.factor if unit else 1)


class Pass(BaseModel):
    """A recording inside a joined run, with all that makes it a run of its own again."""

    run_id: str
    dump_id: str
    source: str
    facts: Facts
    declared: Declared


class Extent(NamedTuple):
    """Where the samples and readings of a recording are stored."""

    run_id: str
    part: str
    stored_pass: int | None = None  # format 2 stored a joined run's rows together, each marked with its pass


class Context(BaseModel, frozen=True):
    position: int | None = None  # where passes are joined; otherwise the recording's place gives it
    labels: dict[str, str] = {}  # those that differ between the runs of a file
    scores: dict[str, Score] = {}
    caveats: list[Caveat] = []
    passes: list[Pass] = []
