-- One row per platform and spec in the current catalog.
SELECT
    platform, -- The platform.
    name, -- Formulas read it as spec.NAME.
    value, -- In the unit beside it; null where each run has to supply it.
    unit, -- As written in the catalog.
    source -- Where the figure comes from. Estimates say so.
FROM stored.specs
