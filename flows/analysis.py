"""Derives dumps straight from their files, with no warehouse."""

from dataclasses import dataclass, field
from datetime import UTC, datetime

from counterhouse.catalog.model import Problem
from counterhouse.common.errors import Location, UserError
from counterhouse.common.text import digest
from counterhouse.expectations.lint import lint
from counterhouse.flows.job import Job
from counterhouse.transforms.derive.batch import Derived, derive
from counterhouse.transforms.derive.grid import pivot
from counterhouse.transforms.intake.opening import content_of, dump_of
from counterhouse.transforms.intake.run import Run
from counterhouse.transforms.readers.base import UnreadableError


@dataclass
class Analysis:
    problems: list[Problem]
    runs: list[Run] = field(default_factory=list)
    derived: list[Derived] = field(default_factory=list)
    refusals: list[UserError] = field(default_factory=list)
    lines_set_aside: list[UserError] = field(default_factory=list)


def analyze(job: Job) -> Analysis:
    catalog = job.catalog(None)
    analysis, grids = Analysis(lint(catalog)), []
    for candidate in job.discovery(catalog).find(job.paths):
        try:
            dump = dump_of(candidate, content_of(candidate))
        except UnreadableError as error:
            analysis.refusals.append(UserError(error.reject.reason, Location(candidate.source, error.reject.line)))
            continue
        if dump is None:
            continue
        analysis.lines_set_aside += [
            UserError(reason, Location(candidate.source, line)) for line, reason in dump.rejects
        ]
        for index, recording in enumerate(dump.recordings):
            run_id = digest(candidate.source, index)
            run = Run(run_id, "", "", candidate.source, datetime.now(UTC), recording.facts, candidate.declared, catalog)
            analysis.runs.append(run)
            grids.append(pivot(run, recording.samples, recording.readings))
    if not (analysis.runs or analysis.refusals):
        raise UserError("holds no dump", Location(", ".join(job.paths)))
    analysis.derived = derive(grids)
    return analysis
