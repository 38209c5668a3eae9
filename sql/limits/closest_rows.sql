-- One row per run: for each limit, the value that comes closest to its bound, or goes furthest past it.
SELECT
    run,
    {limits}
FROM wide_values
GROUP BY run
