"""A metric has one unit on every platform, so that a query across platforms compares like with like."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from math import isclose

from counterhouse.catalog.model import Catalog, Metric, Platform, Problem, is_shipped


def check_one_unit(catalog: Catalog, linted: Sequence[Platform]) -> Iterator[Problem]:
    platforms = sorted({*linted, *_shipped_homes(catalog, linted)}, key=lambda platform: platform.lineage)
    by_name: dict[str, list[tuple[Platform, Metric]]] = defaultdict(list)
    for platform in platforms:
        for name, metric in platform.metrics.items():
            if metric.dimension is not None:
                by_name[name].append((platform, metric))
    for name, definitions in by_name.items():
        # The shipped unit is the standard; among a user's own, that of the most general platform.
        home, standard = min(
            definitions, key=lambda pair: (not is_shipped(pair[1].places["unit"]), len(pair[0].lineage))
        )
        for platform, metric in definitions:
            if metric.dimension != standard.dimension or not isclose(metric.factor, standard.factor):
                message = (
                    f"its unit is {metric.unit or 'none'} here, but {standard.unit or 'none'} on {home.name}; "
                    "use that unit, or another name"
                )
                # A release may ship a metric under a name that the user's catalog had first.
                is_against_shipped = is_shipped(standard.places["unit"]) and not is_shipped(metric.places["unit"])
                severity = "warning" if is_against_shipped else "error"
                yield Problem(platform.name, name, "one_unit", message, metric.places["unit"], severity)


def _shipped_homes(catalog: Catalog, linted: Sequence[Platform]) -> Iterator[Platform]:
    """For each metric whose unit a user wrote, the most general shipped platform that has its name."""
    changed = (platform for platform in linted if not platform.is_as_shipped)
    names = {name for one in changed for name, metric in one.metrics.items() if not is_shipped(metric.places["unit"])}
    shipped = [platform for platform in catalog.platforms.values() if platform.is_as_shipped]
    shipped.sort(key=lambda platform: (len(platform.lineage), platform.lineage))
    for name in names:
        yield from islice((platform for platform in shipped if name in platform.metric_names), 1)
