-- One row per reading without a value though its target ran, and one without a sample for each counter.
SELECT counter, sample_id, 2.0 AS measure FROM uncounted_readings WHERE NOT was_asleep
UNION ALL
SELECT counter, NULL, 0 FROM counters
