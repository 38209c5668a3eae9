"""Alerts open, stay open in silence, and resolve. Each opening and resolution becomes a notice to deliver."""

import shlex
import uuid
from collections.abc import Sequence
from datetime import datetime

from counterhouse.common.errors import UserError, unknown
from counterhouse.common.text import plural, shown
from counterhouse.expectations.alerts.diagnosis import Diagnosis, factor_of
from counterhouse.warehouse.schemas import Row, table_of
from counterhouse.warehouse.transaction import Transaction

_LISTED_HOSTS = 20


def update_alerts(
    transaction: Transaction, diagnoses: Sequence[Diagnosis], now: datetime, *, has_news: bool
) -> list[Row]:
    """Stages the alerts and the notices that follow. `has_news` is false on a night when no run was judged."""
    alerts = {row["alert_id"]: row for row in transaction.read("alerts").to_pylist()}
    current = {diagnosis.cause.alert_id: _alert(diagnosis) for diagnosis in diagnoses}
    links = {(row["run_id"], row["metric"]): row["alert_id"] for row in transaction.read("attributions").to_pylist()}
    hidden = _hidden(diagnoses, links, alerts)
    current = {links[key]: {} for key in hidden} | current
    notices = []
    for alert_id in dict.fromkeys([*alerts, *current]):
        before = alerts.get(alert_id, {"resolved_at": now, "muted_until": None, "mute_reason": None})
        was_open, is_open = before["resolved_at"] is None, alert_id in current
        alert = before | current.get(alert_id, {})
        if is_open and not was_open:
            alert |= {"first_seen": now, "last_seen": now, "resolved_at": None}
        elif is_open and has_news:
            alert["last_seen"] = now
        elif was_open and not is_open:
            alert["resolved_at"] = now
        mute_ended = alert["muted_until"] is not None and alert["muted_until"] <= now
        if mute_ended:
            alert |= {"muted_until": None, "mute_reason": None}
        if alert["muted_until"] is None and (is_open != was_open or (is_open and mute_ended)):
            notices.append(_notice(alert, "opened" if is_open else "resolved", shown(transaction.root)))
        alerts[alert_id] = alert
    transaction.overwrite("alerts", table_of("alerts", list(alerts.values())))
    transaction.replace("outbox", "notice_id", (), table_of("outbox", notices))
    # A link outlives its alert, so that old findings still point to it.
    blamed = {(one.run_id, one.metric): found.cause.alert_id for found in diagnoses for one in found.failures}
    links |= {key: alert_id for key, alert_id in blamed.items() if key not in hidden}
    rows = [{"run_id": run_id, "metric": metric, "alert_id": alert_id} for (run_id, metric), alert_id in links.items()]
    transaction.overwrite("attributions", table_of("attributions", rows))
    return notices


def mute(transaction: Transaction, prefix: str, until: datetime | None, reason: str | None) -> Row:
    """Without an end, it unmutes."""
    alerts = transaction.read("alerts").to_pylist()
    matching = [alert for alert in alerts if alert["alert_id"].startswith(prefix)]
    if len(matching) > 1:
        raise UserError(f"'{prefix}' fits several alerts: {', '.join(alert['alert_id'] for alert in matching)}")
    if not matching:
        raise UserError(unknown("alert", prefix, [alert["alert_id"] for alert in alerts]))
    matching[0].update(muted_until=until, mute_reason=reason)
    transaction.overwrite("alerts", table_of("alerts", alerts))
    return matching[0]


def _alert(diagnosis: Diagnosis) -> Row:
    own = [failure for failure in diagnosis.failures if failure.metric == (diagnosis.metric or "")]
    sentences = [diagnosis.reason]
    evidence = (
        finding["message"] for failure in own for finding in failure.findings if not finding["rule"].startswith("lint")
    )
    if (example := next(evidence, None)) and example not in diagnosis.reason:
        sentences.append(f"For example, {example}")
    if "factor of" not in diagnosis.reason and (factor := factor_of(own)):
        sentences.append(f"The values are off by {factor}")
    if diagnosis.also:
        sentences.append(f"It also affects {', '.join(sorted(diagnosis.also))}")
    return {
        "alert_id": diagnosis.cause.alert_id,
        "cause": diagnosis.cause.kind,
        "metric": diagnosis.metric,
        "also_affects": sorted(diagnosis.also),
        "platform": diagnosis.cause.platform,
        "hosts": sorted({failure.host for failure in diagnosis.failures if failure.host}),
        "runs": len({failure.run_id for failure in diagnosis.failures}),
        "severity": "error",
        "message": ". ".join(sentences) + ".",
        "example_run": own[0].run_id if own else None,
    }


def _notice(alert: Row, kind: str, warehouse: str) -> Row:
    hosts = ", ".join(alert["hosts"][:_LISTED_HOSTS])
    if len(alert["hosts"]) > _LISTED_HOSTS:
        hosts += f" and {len(alert['hosts']) - _LISTED_HOSTS} more"
    command = ["explain", alert["example_run"], alert["metric"]] if alert["example_run"] and alert["metric"] else None
    command = command or (["alerts"] if alert["runs"] else ["lint"])
    lines = [
        alert["message"] if kind == "opened" else f"No longer the case: {alert['message']}",
        "",
        f"Hosts: {hosts or 'none named'} ({plural(alert['runs'], 'run')})",
        shlex.join(["counterhouse", *command, "--warehouse", warehouse]),
    ]
    about = " on ".join(filter(None, (alert["metric"], alert["platform"])))
    return {
        "notice_id": uuid.uuid4().hex,
        **{key: alert[key] for key in ("alert_id", "cause", "severity")},
        "kind": kind,
        "title": f"counterhouse: {alert['cause']} alert {alert['alert_id']} {kind}: {about}",
        "body": "\n".join(lines),
        "delivered_to": [],
        "last_error": None,
    }


def _hidden(
    diagnoses: Sequence[Diagnosis], links: dict[tuple[str, str], str], alerts: dict[str, Row]
) -> set[tuple[str, str]]:
    """The results behind a host's open alert that a formula failing lint now covers. The host is not cured by that."""
    about_hosts = {
        alert_id
        for alert_id, alert in alerts.items()
        if alert["cause"] in ("host", "collection") and not alert["resolved_at"]
    }
    linted = (
        one for found in diagnoses for one in found.failures if any(f["rule"].startswith("lint") for f in one.findings)
    )
    return {(one.run_id, one.metric) for one in linted if links.get((one.run_id, one.metric)) in about_hosts}
