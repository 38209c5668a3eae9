"""One [[notify]] table of the settings."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from counterhouse.common.documents import Strict, as_list

Causes = list[Literal["formula", "spec", "host", "collection", "pipeline", "unknown"]]


class Destination(Strict):
    url: str  # as written: ${NAME} is filled in only when sending, so that no secret is stored or shown
    min_severity: Literal["warning", "error"] = "error"
    causes: Annotated[Causes, BeforeValidator(as_list)] | None = None

    def wants(self, notice: dict[str, Any]) -> bool:
        severe_enough = notice["severity"] == "error" or self.min_severity == "warning"
        return severe_enough and (self.causes is None or notice["cause"] in self.causes)
