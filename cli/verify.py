"""The `verify` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from counterhouse.api import arguments
from counterhouse.cli import options
from counterhouse.cli.options import Format
from counterhouse.cli.output import complain, progress_bar, say, write_rows
from counterhouse.common.text import plural

if TYPE_CHECKING:
    from counterhouse.api.verification import Fault

_LISTED_RUNS = 200
_RUN_COLUMNS = {"runs": "run_id", "sources": "source"}


def verify(
    repair: Annotated[
        bool, typer.Option("--repair", help="Rebuild what is damaged, and list what is gone for good.")
    ] = False,
    warehouse: options.Warehouse = None,
    catalog: options.Catalogs = None,
    no_catalog: options.NoCatalog = False,
    output: options.Output = Format.table,
    config: options.Config = None,
) -> None:
    """Check every stored file, and name the damaged ones with their runs.

    It exits with 1 if a file is damaged or unlisted, and after --repair if something is gone for good.

    \b
    Examples:
      counterhouse verify
      counterhouse verify --repair
      counterhouse verify --warehouse /backup/counterhouse-data
    """
    from counterhouse.api import verification

    settings = arguments.settings_of(config, warehouse, catalog, no_catalog)
    with progress_bar():
        if repair:
            from counterhouse.api.repair import repair as repair_warehouse
            from counterhouse.flows.job import Job

            faults = repair_warehouse(Job(settings))
        else:
            faults = verification.verify(settings.warehouse)
    if output is Format.table:
        _print_faults(faults)
    else:
        rows = [
            vars(fault) | {key: [run[column] for run in fault.runs] for key, column in _RUN_COLUMNS.items()}
            for fault in faults
        ]
        write_rows(rows, ["file", "fault", "state", *_RUN_COLUMNS], output)
    if any((fault.state == "lost") == repair for fault in faults):
        raise typer.Exit(1)


def warn_of_incidents(warehouse: Path) -> None:
    """For a command that writes, but is no night: the next night's alert would be the first word of them."""
    from counterhouse.warehouse.manifest import required_manifest
    from counterhouse.warehouse.storage import deferrable

    with deferrable("looking for incidents"):  # the command has committed by now
        for incident in required_manifest(warehouse).incidents:
            complain(f"warning: {incident}")


def _print_faults(faults: list["Fault"]) -> None:
    for fault in faults:
        say(f"{'gone for good' if fault.state == 'lost' else fault.state}: {fault.file} {fault.fault}")
        for run in fault.runs[:_LISTED_RUNS]:
            say(f"  {run['run_id']}  {run['source']}")
        if len(fault.runs) > _LISTED_RUNS:
            say(f"  and {len(fault.runs) - _LISTED_RUNS:,} more runs, which --format json lists")
    lost, to_repair = (sum(one.state in states for one in faults) for states in (["lost"], ["damaged", "unlisted"]))
    if to_repair:
        say(f"{plural(to_repair, 'file')} to repair; run `counterhouse verify --repair`.")
    elif lost:
        say("All else is whole. If you find such a file, or the dumps of its runs, put them back and repair again.")
    else:
        say("The warehouse is whole.")
    if any(one.state == "set aside" for one in faults):
        say("What was set aside is in the warehouse's folder counterhouse-set-aside.")
