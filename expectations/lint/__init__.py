"""Checks a catalog with no data: names, units, constants, replay, limits, datasheets and examples."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from counterhouse.catalog.model import Catalog, Platform, Problem
from counterhouse.expectations.lint.constants import check_constants
from counterhouse.expectations.lint.datasheet import check_datasheets
from counterhouse.expectations.lint.examples import check_examples
from counterhouse.expectations.lint.limits import check_limits
from counterhouse.expectations.lint.one_unit import check_one_unit
from counterhouse.expectations.lint.replay import replay
from counterhouse.expectations.lint.user_views import check_views
from counterhouse.transforms.staleness import Versions
from counterhouse.warehouse.manifest import Manifest

# A metric that is built on one with such a fault has wrong values too. A wrong peak or limit does not spread.
_SPREADING_KEYS = ("formula", "fallbacks", "unit", "examples")


@lru_cache(maxsize=4)
def lint(catalog: Catalog, in_use: frozenset[str] | None = None) -> list[Problem]:
    """With `in_use`, it leaves out the other platforms that no user's file has changed."""
    every = sorted(catalog.platforms.values(), key=lambda platform: platform.lineage)
    platforms = [one for one in every if in_use is None or one.name in in_use or not one.is_as_shipped]
    found = [problem for platform in platforms for problem in platform.problems]
    for check in (replay, check_constants, check_limits, check_examples, check_datasheets):
        found += check(platforms)
    found += check_one_unit(platforms if all(one.is_as_shipped for one in platforms) else every)
    return [
        problem
        for platform in platforms
        for problem in _traced(platform, [problem for problem in found if problem.platform == platform.name])
    ] + (check_views(catalog) if in_use is None else [])


def lint_if_changed(catalog: Catalog, manifest: Manifest) -> list[Problem]:
    """Skips a catalog that had no problem at the last commit, and has not changed since."""
    return [] if manifest.catalog_version == Versions(catalog, []).whole else lint(catalog)


def where_made(catalog: Catalog, problems: Sequence[Problem]) -> list[Problem]:
    """Each problem once, on the platform that has it first, and not again on those that extend it."""
    known = {(problem.platform, problem.fault) for problem in problems}
    return [
        problem
        for problem in problems
        if not any((name, problem.fault) in known for name in catalog.platforms[problem.platform].lineage[:-1])
    ]


def _traced(platform: Platform, problems: list[Problem]) -> Iterator[Problem]:
    """Blames a fault on the metric that holds it, and marks those built on it as inheriting it."""
    roots: dict[str, str] = {}
    for name, metric in platform.metrics.items():
        own = [problem for problem in problems if problem.metric == name]
        root = next((roots[used] for used in metric.built_on if used in roots), None)
        if root:
            roots[name] = root
            message = f"is built on {root}, which fails lint"
            yield Problem(platform.name, name, "inherited", message, metric.places["formula"], due_to=root)
            own = [problem for problem in own if problem.rule not in ("multiplexing", "interval", "example")]
        elif any(problem.severity == "error" and problem.key in _SPREADING_KEYS for problem in own):
            roots[name] = name
        yield from own
    yield from (problem for problem in problems if problem.metric not in platform.metrics)
