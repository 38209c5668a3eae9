"""Checks a catalog with no data."""

from counterhouse.catalog.model import Catalog, Problem


def lint(catalog: Catalog) -> list[Problem]:
    return [problem for platform in catalog.platforms.values() for problem in platform.problems]
