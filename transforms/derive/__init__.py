"""Derives metrics from readings.

`grid` pivots a batch of runs wide and undoes the tool's habits, `binding` finds each formula's events among the
printed ones, `rollup` adds inputs over scopes and samples, and `evaluate` has DuckDB compute the formulas.
`batch` runs those steps in order.
"""
