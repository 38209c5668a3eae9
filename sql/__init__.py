"""Transforms and views: one SELECT per file, with its grain in the first comment."""

from functools import cache
from pathlib import Path

FOLDER = Path(__file__).parent


@cache
def load(name: str) -> str:
    """The text of a file such as `views/runs`."""
    return (FOLDER / f"{name}.sql").read_text(encoding="utf-8")


def examples() -> dict[str, str]:
    return {path.stem: load(f"examples/{path.stem}") for path in sorted(FOLDER.glob("examples/*.sql"))}
