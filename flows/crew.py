"""Who does a night's work, and who hears of it."""

from dataclasses import dataclass

from counterhouse.flows.cluster import Cluster
from counterhouse.flows.job import Progress, Runner, directly


@dataclass
class Crew:
    progress: Progress
    run: Runner = directly
    cluster: Cluster | None = None

    def share(self, items: int) -> int:
        return self.cluster.share(items) if self.cluster else items
