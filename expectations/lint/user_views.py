"""Finds the user's views that DuckDB cannot make."""

from pathlib import Path

from counterhouse.catalog.model import GENERIC, Catalog, Problem
from counterhouse.common.errors import Location
from counterhouse.warehouse.drafts import user_view_faults


def check_views(catalog: Catalog) -> list[Problem]:
    faults = user_view_faults({view.file: view.sql for view in catalog.views}) if catalog.views else {}
    return [
        Problem(GENERIC, f"view {Path(file).stem}", "view", fault, Location(file)) for file, fault in faults.items()
    ]
