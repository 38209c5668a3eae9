-- One row per row of counts: the catalog's formulas, with their conditions and bounds, in base units.
-- The same SELECT runs on each sample, on the whole machine, and on the sums of a run or a kernel.
SELECT
    row_id,
    {formulas}
FROM {counts}
JOIN spec_columns USING (run)
