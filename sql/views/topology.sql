-- One row per node and per link of each platform's topology in the current catalog.
SELECT
    platform, -- The platform.
    kind, -- node or link.
    node, -- The node, or one end of the link.
    to_node, -- The link's other end. It works both ways.
    overhead_ns, -- The time that the node adds.
    length_mm, -- The link's length.
    wire_ns, -- The time that the link adds.
    bandwidth_gbs -- The link's bandwidth in GB/s; null if it states none.
FROM stored.topology
