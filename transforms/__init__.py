"""From dumps to metrics: finding and reading dumps, and deriving metrics from their readings."""
