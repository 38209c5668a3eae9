-- One row per whole-run total that perf stat --summary printed after its intervals. No metric uses them.
SELECT
    readings.run_id, -- The run.
    readings.scope, -- The socket, CPU, thread, cgroup or GPU, or all.
    readings.event, -- The event's name, as printed.
    readings.event_group, -- Tells apart totals of one event.
    readings.value, -- As printed. Under multiplexing it need not equal the sum of the intervals.
    readings.unit, -- As printed; null for a plain count.
    readings.running_ns, -- How long the counter ran.
    readings.running_pct, -- That time as a percentage of the time enabled.
    readings.status -- ok, not counted or not supported.
FROM stored.readings AS readings
SEMI JOIN stored.runs AS runs USING (run_id, part)
WHERE readings.sample < 0
