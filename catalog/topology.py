"""A platform's nodes and links, and the figures of a path over them. Times are ns, and bandwidths GB/s."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

from counterhouse.catalog.schema import TopologyEntry
from counterhouse.catalog.units import in_unit
from counterhouse.common.documents import locate
from counterhouse.common.errors import UserError, unknown


class Link(NamedTuple):
    ends: tuple[str, str]
    length_mm: float
    wire_ns: float
    bandwidth: float | None


class Breakdown(NamedTuple):
    """What a path costs, whatever is sent over it."""

    wire_ns: float
    overhead_ns: float
    bottleneck: float | None

    def drain_ns(self, size: float) -> float:
        return size / self.bottleneck if self.bottleneck else 0.0


class Hop(NamedTuple):
    leg: str
    node: str
    time_ns: float
    after_bottleneck: bool


@dataclass(frozen=True)
class Topology:
    overheads: dict[str, float]
    links: dict[tuple[str, ...], Link]  # by their sorted ends, as a link works both ways

    @classmethod
    def of(cls, entry: TopologyEntry, document: dict[str, Any]) -> "Topology":
        links: dict[tuple[str, ...], Link] = {}
        for index, link in enumerate(entry.links):
            where = locate(document, "topology", "links", index, "between")
            for end in link.between:
                if end not in entry.nodes:
                    raise UserError(f"between: {unknown('node', end, entry.nodes)}", where)
            if (key := tuple(sorted(link.between))) in links:
                raise UserError(f"the link {' -> '.join(link.between)} is given twice; links work both ways", where)
            length = in_unit(link.length, "mm")
            bandwidth = in_unit(link.bandwidth, "GB/s") if link.bandwidth else None
            if bandwidth == 0:
                raise UserError("a link's bandwidth cannot be zero; leave it out if it is not known", where)
            links[key] = Link(link.between, length, length * entry.ns_per_mm, bandwidth)
        return cls({name: in_unit(node.overhead, "ns") for name, node in entry.nodes.items()}, links)

    def lacks(self, path: Sequence[str]) -> str | None:
        """The first part of a path that is not here, in words."""
        links = (f"link {a} -> {b}" for a, b in pairwise(path) if tuple(sorted((a, b))) not in self.links)
        nodes = (f"node {node}" for node in path if node not in self.overheads)
        return next(links, None) or next(nodes, None)

    def breakdown(self, path: Sequence[str]) -> Breakdown:
        links = self._along(path)
        bottleneck = min((link.bandwidth for link in links if link.bandwidth), default=None)
        return Breakdown(sum(link.wire_ns for link in links), sum(self.overheads[node] for node in path), bottleneck)

    def trace(self, leg: str, path: Sequence[str], size: float) -> list[Hop]:
        """The clock starts as the data leaves the first node."""
        whole, time = self.breakdown(path), 0.0
        hops = [Hop(leg, path[0], time, False)]
        for link, node in zip(self._along(path), path[1:], strict=True):
            time += link.wire_ns + self.overheads[node]
            hops.append(Hop(leg, node, time, bool(link.bandwidth) and link.bandwidth == whole.bottleneck))
        return [*hops[:-1], hops[-1]._replace(time_ns=time + whole.drain_ns(size))]

    def _along(self, path: Sequence[str]) -> list[Link]:
        return [self.links[tuple(sorted(ends))] for ends in pairwise(path)]
