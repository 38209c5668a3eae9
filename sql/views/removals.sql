-- One row per run that `counterhouse remove` took out. Nights pass over its dump until `counterhouse restore`.
SELECT
    run_id, -- The id that it had.
    source, -- Where its dump was.
    removed_at -- When it was removed.
FROM stored.removals
