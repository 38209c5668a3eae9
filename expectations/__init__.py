"""Judging: Great Expectations suites built from the catalog, and the findings and verdicts that follow."""
