"""The main job as a Prefect flow. The only module that imports Prefect."""

import os

# Prefect reads these as it is imported, and its temporary server inherits them. A user's own values win.
for _name, _value in {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    "PREFECT_SERVER_EPHEMERAL_ENABLED": "true",
    "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "180",  # the default fails most cold starts on a busy host
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",  # the command reports for itself; the server keeps the log
}.items():
    os.environ.setdefault(_name, _value)

import textwrap
from collections.abc import Callable
from contextvars import ContextVar

from prefect import flow, get_client, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.events import emit_event
from prefect.settings import get_current_settings

from counterhouse.common.errors import UserError
from counterhouse.expectations.alerts.destination import Destination
from counterhouse.flows.job import Job, Outcome, Progress, silently
from counterhouse.flows.night import Summary, run_night
from counterhouse.warehouse.schemas import Row

_progress: ContextVar[Progress] = ContextVar("progress", default=silently)
# Not a parameter of the flow, as the server keeps those, and a URL may hold a password.
_destinations: ContextVar[list[Destination]] = ContextVar("destinations")


@flow(name="counterhouse", persist_result=False)
def nightly(job: Job) -> Summary:
    """Lint the catalog, ingest what is new, derive and check what is stale, and alert."""
    job = _notifying(job, _destinations.get(job.settings.notify))
    summary = run_night(job, _progress.get(), _as_task)
    for notice in summary.notices:
        _publish(notice)
    return summary


def run_flow(job: Job, progress: Progress) -> Summary:
    """Runs the flow on the server at PREFECT_API_URL, or on a temporary one."""
    _progress.set(progress)
    _destinations.set(job.settings.notify)
    if url := get_current_settings().api.url:
        with get_client(sync_client=True) as client:
            if fault := client.api_healthcheck():
                raise UserError(f"the Prefect server at {url} does not answer ({fault}); start it, or use --no-prefect")
    return nightly(_notifying(job, []))


def _notifying(job: Job, destinations: list[Destination]) -> Job:
    return job.model_copy(update={"settings": job.settings.model_copy(update={"notify": destinations})})


def _publish(notice: Row) -> None:
    alert_id = notice["alert_id"]
    emit_event(
        f"counterhouse.alert.{notice['kind']}",
        resource={"prefect.resource.id": f"counterhouse.alert.{alert_id}", "counterhouse.cause": notice["cause"]},
        payload={key: notice[key] for key in ("alert_id", "cause", "severity", "title", "body")},
    )
    as_code = textwrap.indent(f"{notice['title']}\n\n{notice['body']}", "    ")  # so that users' text is not Markdown
    create_markdown_artifact(as_code, key=f"counterhouse-alert-{alert_id}", description=f"Alert {notice['kind']}")


def _as_task(name: str, step: Callable[[], Outcome]) -> Outcome:
    # A step's arguments and result stay out of Prefect's sight: it would walk and hash every array in them.
    outcome: list[Outcome] = []

    @task(name=name, cache_policy=NO_CACHE, persist_result=False)
    def run_step() -> None:
        outcome.append(step())

    run_step()
    return outcome[-1]
