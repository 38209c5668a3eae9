-- One row per run, rule, and metric or event. With neither, the finding is about the run as a whole.
SELECT
    run_id, -- The run.
    metric, -- The metric, if the finding is about one.
    event, -- The event as printed, if the finding is about a counter.
    rule, -- What was broken, such as floor, ceiling, peak, or the name of a check.
    severity, -- warning or error.
    samples, -- How many samples it touches.
    scope, -- The scope of the worst one.
    kernel, -- The kernel of the worst one.
    worst, -- The value furthest past the limit, in the metric's unit.
    bound, -- The limit there, before any allowance for noise.
    message, -- The finding in words.
    NULL::VARCHAR AS alert_id -- The alert that it belongs to.
FROM stored.findings
