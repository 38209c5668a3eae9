"""The `report` command."""

from pathlib import Path
from typing import Annotated

import typer

from counterhouse.api import arguments
from counterhouse.cli import options
from counterhouse.cli.output import complain, say
from counterhouse.common.text import shown


def report(
    output: Annotated[
        Path | None, typer.Option("--output", metavar="FILE", help="Default: the settings' report, or report.html.")
    ] = None,
    run: Annotated[
        list[str] | None, typer.Option("--run", metavar="RUN", help="Show this run in detail. Repeatable.")
    ] = None,
    data_docs: Annotated[
        Path | None,
        typer.Option("--data-docs", metavar="DIR", help="Also write Great Expectations' Data Docs of the last nights."),
    ] = None,
    warehouse: options.Warehouse = None,
    config: options.Config = None,
) -> None:
    """Write one HTML file of alerts, trends and runs, which works offline.

    With `report = "FILE"` in counterhouse.toml, every run refreshes it.

    \b
    Examples:
      counterhouse report --output fleet.html
      counterhouse report --run 3fa9 --run dumps/grace-04/
    """
    from counterhouse.expectations.data_docs import write_data_docs
    from counterhouse.flows.job import Job
    from counterhouse.report import write_report
    from counterhouse.warehouse.snapshot import open_snapshot

    settings = arguments.settings_of(config, warehouse)
    path = output or settings.report or Path("report.html")
    snapshot = open_snapshot(settings.warehouse)
    write_report(snapshot.root, Job(settings).catalog(snapshot.manifest), path, run or ())
    if data_docs:
        validations = snapshot.read("validations").to_pylist()
        write_data_docs(validations, data_docs)
        if not validations:
            complain("note: no validation is stored yet; the next `counterhouse run` that judges a run stores one")
    for written in (path, *([data_docs / "index.html"] if data_docs else [])):
        say(f"Wrote {shown(written)}.")
    if settings.report is None:
        complain('note: to have every run refresh a report, set report = "FILE" in counterhouse.toml')
