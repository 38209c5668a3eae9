-- One row per run, rule, and metric or event. With neither, the finding is about the run as a whole.
SELECT
    findings.run_id, -- The run.
    findings.metric, -- The metric, if the finding is about one.
    event, -- The event as printed, if the finding is about a counter.
    rule, -- What was broken, such as floor, ceiling, peak, or the name of a check.
    severity, -- warning or error.
    samples, -- How many samples it touches.
    scope, -- The scope of the worst one.
    kernel, -- The kernel of the worst one.
    worst, -- The value furthest past the limit, in the metric's unit.
    bound, -- The limit there, before any allowance for noise.
    message, -- The finding in words.
    links.alert_id -- The alert that an error belongs to; null if a clean run had followed before it was read.
FROM stored.findings AS findings
LEFT JOIN stored.attributions AS links
    ON links.run_id = findings.run_id AND links.metric = coalesce(findings.metric, '') AND findings.severity = 'error'
