-- One row per observation that bears on a verdict or a note. This is where the suite's judgement becomes a verdict.
SELECT
    *,
    if(passed = false, least(severity::verdict, suite_severity::verdict)::verdict, 'ok')::verdict AS verdict,
    -- Only a suite that is stricter than the catalog fails such an observation, and then no sample is flagged.
    if(side = 'floor', worst >= allowed, worst <= allowed) AS is_within_bounds
FROM observations
WHERE passed = false
    OR (kind IN ('caveat', 'gap') AND severity = 'ok')
    -- A fault in a stub of a sample is held against that sample alone.
    OR (passed AND kind = 'counter' AND scope IS NOT NULL AND worst <= allowed)
