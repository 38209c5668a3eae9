"""Catalogs with a known fault, for several tests."""

MUX_BUG = """
    metric_sets:
      - platforms: [grace]
        metrics:
          fabric_clock: {formula: ticks / running_time(ticks)}
          mem_read_bandwidth: {formula: read_data / running_time(read_data)}
"""


def grace_metrics(entries):
    return f"metric_sets: [{{platforms: [grace], metrics: {{{entries}}}}}]"
