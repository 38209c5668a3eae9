"""The `query` command."""

from typing import Annotated

import typer

from counterhouse.cli import options
from counterhouse.cli.options import Format
from counterhouse.cli.output import write_rows


def query(
    sql: Annotated[str, typer.Argument(metavar="SQL", help="One SELECT, in DuckDB's dialect.")],
    warehouse: options.Warehouse = None,
    output: options.Output = Format.table,
    config: options.Config = None,
) -> None:
    """Run read-only SQL over the views.

    \b
    Examples:
      counterhouse query "SHOW TABLES"
      counterhouse query "SELECT host, value, unit, pop FROM trusted_metrics WHERE metric = 'mem_read_bandwidth'"
      counterhouse query "SELECT * FROM findings WHERE severity = 'error'" --format csv
    """
    from counterhouse.warehouse import reading

    table = reading.query(options.settings_of(config, warehouse).warehouse, sql)
    names: list[str] = []
    for name in table.column_names:  # a join can give two columns one name
        names.append(name if name not in names else f"{name}_{len(names)}")
    write_rows(table.rename_columns(names).to_pylist(maps_as_pydicts="lossy"), names, output)
