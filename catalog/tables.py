"""The catalog as rows, for the views `formulas` and `specs`."""

from datetime import datetime

from counterhouse.catalog.model import Catalog
from counterhouse.catalog.units import describe
from counterhouse.warehouse.schemas import Row


def spec_rows(catalog: Catalog) -> list[Row]:
    return [
        {
            "platform": platform.name,
            "name": name,
            "value": spec.quantity.number if spec.quantity else None,
            "unit": spec.quantity.unit_text if spec.quantity else describe(spec.dimension) if spec.dimension else "",
            "source": spec.source if spec.quantity else "each run supplies it",
        }
        for platform in catalog.platforms.values()
        for name, spec in sorted(platform.specs.items())
    ]


def formula_rows(catalog: Catalog, history: list[Row], now: datetime) -> list[Row]:
    """The history of formulas, brought up to date. A version that returns gets its row back, with a new start."""
    rows = {(row["platform"], row["metric"], row["formula_version"]): row for row in history}
    current = {}
    for platform in catalog.platforms.values():
        for metric in platform.metrics.values():
            key = (platform.name, metric.name, metric.version)
            written = metric.entry.model_dump(
                include={"peak", "min", "max", "valid_if", "better", "aliases", "description"}
            )
            current[key] = written | {
                "platform": platform.name,
                "metric": metric.name,
                "formula": " ".join(metric.entry.formula.split()),
                "unit": metric.unit,
                "formula_version": metric.version,
                "valid_from": rows[key]["valid_from"] if key in rows and rows[key]["valid_to"] is None else now,
                "valid_to": None,
            }
    past = {key: row | {"valid_to": row["valid_to"] or now} for key, row in rows.items()}
    return list((past | current).values())
