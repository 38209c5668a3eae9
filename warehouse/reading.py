"""Read-only access to a warehouse's views."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import duckdb
import pyarrow as pa

from counterhouse.common.errors import Location, UserError
from counterhouse.common.text import shown
from counterhouse.warehouse import views
from counterhouse.warehouse.engine import Connection, connect
from counterhouse.warehouse.manifest import read_manifest
from counterhouse.warehouse.snapshot import Snapshot


def open_snapshot(root: Path) -> Snapshot:
    manifest = read_manifest(root)
    if manifest is None:
        cause = "there is no warehouse here; make one with `counterhouse run DUMPS`, or name another with --warehouse"
        raise UserError(cause, Location(shown(root)))
    return Snapshot(root.resolve(), manifest)


def open_views(root: Path) -> Connection:
    """A connection to the views of the last commit, also in a warehouse that was moved or cannot be written."""
    snapshot = open_snapshot(root)
    with suppress(duckdb.Error):  # a file that cannot be used is rebuilt below
        connection = connect(snapshot.root / views.FILE_NAME, read_only=True)
        if views.is_current(connection, snapshot):
            return connection
        connection.close()
    _repair(snapshot.root)
    connection = connect()
    views.create(connection, snapshot)
    return connection


def repoint(root: Path) -> None:
    """Mends the views of a warehouse that was copied or moved, if there is one."""
    if (manifest := read_manifest(root)) and not views.are_current(Snapshot(root.resolve(), manifest)):
        _repair(root.resolve())


def query(root: Path, text: str, parameters: Sequence[object] | Mapping[str, object] = ()) -> pa.Table:
    """The result of one SELECT over the views."""
    with open_views(root) as connection:
        try:
            _refuse_writes(connection, text)
            return connection.sql(text, params=parameters or None).to_arrow_table()
        except (duckdb.Error, OSError) as error:  # Arrow reports a fault in a late row as an OSError
            raise UserError(str(error)) from error


def _refuse_writes(connection: Connection, text: str) -> None:
    kinds = [statement.type.name for statement in connection.extract_statements(text)]
    is_plan = kinds == ["EXPLAIN"] and not re.search(r"(?i)\bcopy\b|\battach\b|\bexport\b", text)
    # A PIVOT is several statements inside, whatever statement it is part of.
    is_pivot = kinds == ["MULTI"] and re.match(r"(?i)(\s|--.*\n|\()*(pivot|select|from|with)\b", text)
    if not (kinds == ["SELECT"] or is_plan or is_pivot):
        raise UserError("a query is one SELECT, and cannot change anything")


def _repair(root: Path) -> None:
    """Rebuilds the views' file for other clients, unless a writer is about to, or the folder is read-only."""
    from filelock import FileLock, Timeout

    with suppress(Timeout, OSError, duckdb.IOException), FileLock(root / views.LOCK_NAME, timeout=0):
        views.publish(root, views.build(open_snapshot(root)))
