"""Settings from counterhouse.toml, overridden by COUNTERHOUSE_* variables. The commands apply options on top."""

import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ByteSize, Field, PlainValidator, ValidationError
from pydantic.fields import FieldInfo
from pydantic_settings import EnvSettingsSource

from counterhouse.common.documents import Strict, TextList, as_list, first_fault, parsable_by
from counterhouse.common.errors import Location, UserError
from counterhouse.common.locations import location
from counterhouse.common.text import read_text, shown
from counterhouse.common.times import parse_zone

FILE_NAME = "counterhouse.toml"
_PREFIX = "COUNTERHOUSE_"
_PATH_KEYS = ("warehouse", "report", "sources", "catalogs")


def _parse_seconds(text: str) -> float:
    from counterhouse.catalog.units import parse_seconds  # Pint takes longer to import than a query to run

    return parse_seconds(text)


Causes = list[Literal["formula", "spec", "host", "collection", "regression", "expectation", "pipeline", "unknown"]]


def is_about_change(alert: dict[str, Any]) -> bool:
    """Whether an alert or a notice is of a regression or an odd host. A host's other alerts are errors."""
    return alert["cause"] in ("regression", "host") and alert["severity"] == "warning"


class Destination(Strict):
    url: str  # as written: ${NAME} is filled in only when sending, so that no secret is stored or shown
    min_severity: Literal["warning", "error"] = "warning"
    causes: Annotated[Causes, BeforeValidator(as_list)] | None = None

    def wants(self, notice: dict[str, Any]) -> bool:
        if is_about_change(notice) and "regression" in (self.causes or ()):
            return True
        severe_enough = notice["severity"] == "error" or self.min_severity == "warning"
        return severe_enough and (self.causes is None or notice["cause"] in self.causes)


class Schedule(Strict):
    cron: str
    timezone: Annotated[str, parsable_by(parse_zone)] = "UTC"


class Settings(Strict):
    """Plain data. Only `load_settings` reads the environment, so a copy made on a worker keeps its values."""

    warehouse: Annotated[Path, PlainValidator(location)] = Path("counterhouse-data")
    sources: TextList = Field(default_factory=list)
    path_pattern: str | None = None
    catalogs: TextList | None = None  # None leaves the choice to what the warehouse remembers
    notify: Annotated[list[Destination], BeforeValidator(as_list)] = Field(default_factory=list)
    schedule: Schedule | None = None
    silent_after: Annotated[str, parsable_by(_parse_seconds)] | None = None
    retired_hosts: TextList = Field(default_factory=list)
    heartbeat_url: str | None = None
    report: Path | None = None
    workers: Annotated[int, Field(ge=1)] | None = None  # None takes as many as the cores and the memory allow
    time_limit: Annotated[str, parsable_by(_parse_seconds)] = "30 s"  # for a tiny dump; a larger one gets more
    memory_limit: Annotated[ByteSize, Field(ge=1 << 30)] | None = None  # of a worker; None is most of the machine's

    @property
    def is_unattended(self) -> bool:
        """Whether anything is set up for nights that nobody watches."""
        return bool(self.notify or self.sources or self.heartbeat_url)


class _Variables(EnvSettingsSource):
    """The COUNTERHOUSE_* variables. A list is JSON or comma-separated, and `notify` may be space-separated URLs."""

    def prepare_field_value(self, field_name: str, field: FieldInfo, value: Any, value_is_complex: bool) -> Any:
        if value is None or field_name not in ("sources", "catalogs", "retired_hosts", "notify"):
            return {"cron": value} if value and field_name == "schedule" else value
        if not value.startswith("["):
            return [{"url": url} for url in value.split()] if field_name == "notify" else value.split(",")
        try:
            return self.decode_complex_value(field_name, field, value)
        except ValueError as error:
            raise UserError(f"is not a JSON list: {error}", Location(_PREFIX + field_name.upper())) from error


def load_settings(path: Path | None = None) -> Settings:
    """Returns the settings of `path`, or of ./counterhouse.toml. A variable replaces its key as a whole."""
    path = path or (Path(FILE_NAME) if Path(FILE_NAME).exists() else None)
    text = read_text(path) if path else ""
    variables = _Variables(Settings, env_prefix=_PREFIX, env_ignore_empty=True)()  # type: ignore[arg-type]
    try:
        return Settings.model_validate((_anchored(tomllib.loads(text), path.parent) if path else {}) | variables)
    except tomllib.TOMLDecodeError as error:
        line = re.search(r"line (\d+)", str(error))
        where = Location(shown(path or Path()), int(line[1]) if line else None)
        hint = "; write paths with / or in 'single quotes'" if "\\" in text else ""
        raise UserError(f"is not valid TOML: {error}{hint}", where) from error
    except ValidationError as error:
        steps, cause = first_fault(error)
        if steps[0] in variables:
            raise UserError(cause, Location(_PREFIX + str(steps[0]).upper())) from error
        raise UserError(cause, Location(shown(path or Path()), _line_of(text, steps))) from error


def _anchored(document: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Returns the document with its relative paths resolved against the file's folder."""

    def anchor(value: Any) -> Any:
        if isinstance(value, list):
            return [anchor(item) for item in value]
        return str(folder / Path(value).expanduser()) if isinstance(value, str) and "://" not in value else value

    return {key: anchor(value) if key in _PATH_KEYS else value for key, value in document.items()}


def _line_of(text: str, steps: Any) -> int | None:
    for key in reversed([step for step in steps if isinstance(step, str)]):
        if found := re.search(rf"^[ \t\[]*[\"']?{re.escape(key)}\b", text, re.MULTILINE):
            return text.count("\n", 0, found.start()) + 1
    return None
