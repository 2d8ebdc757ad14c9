"""Small random clusters that are irregular in every way that the link model allows."""

from collections import Counter

from graphmatch.model.resources import Edge, Inventory, Resource

_NUMA_VALUES = (0, 0, 0, 0, 1, 1, 1, 2, None)


class _ClusterBuilder:
    def __init__(self, rng):
        self.rng, self.resources, self.edges = rng, [], []
        self.counts_by_type = Counter()
        self.failure_probability = rng.choice([0, 0, 0.04, 0.1])

    def is_drawn(self, probability):
        return self.rng.random() < probability

    def add(self, container, resource_type, size=None, unit=None, name=None, **properties):
        """Add a resource and return its path. A property whose value is None is left out."""
        if "numa" not in properties:
            properties["numa"] = self.rng.choice(_NUMA_VALUES)
        properties = {key: value for key, value in properties.items() if value is not None}
        name = name or f"{resource_type}{self.counts_by_type[resource_type]}"
        rank = self.counts_by_type[resource_type] if resource_type == "node" else None
        self.counts_by_type[resource_type] += 1
        status = (
            self.rng.choice(["down", "drained"])
            if self.is_drawn(self.failure_probability)
            else "up"
        )
        path = f"{container}/{name}"
        self.resources.append(
            Resource(path, name, resource_type, size, unit, rank, status, properties)
        )
        return path

    def sample_paths(self, paths):
        return self.rng.sample(paths, self.rng.randint(1, len(paths)))

    def add_edges(self, edge_type, sources, targets):
        self.edges += [Edge(edge_type, source, target) for source in sources for target in targets]

    def add_node(self, container, parts_rng, has_disks, uplinks):
        """Add a node and return its path. Equal `parts_rng` seeds produce identical contents."""
        arch, watts = self.rng.choice(["x86", "x86", "arm"]), self.rng.choice([100, 100, 250])
        node = self.add(container, "node", arch=arch, watts=watts)
        thread_counts = parts_rng.choice([[None], [2], [2], [4], [None, 2]])

        def add_part(container_path, *arguments, **properties):
            return self.add(
                container_path, *arguments, numa=parts_rng.choice(_NUMA_VALUES), **properties
            )

        sockets = [add_part(node, "socket") for _ in range(parts_rng.choice([0, 1, 2, 2]))]
        for container_path in sockets or [node]:
            for _ in range(parts_rng.randint(1, 3)):
                threads = parts_rng.choice(thread_counts)
                add_part(container_path, "core", fast=parts_rng.random() < 0.6, threads=threads)
            for _ in range(parts_rng.choice([0, 1, 1, 2])):
                add_part(
                    parts_rng.choice([container_path, container_path, node]),
                    "gpu",
                    model=parts_rng.choice("aab"),
                )
            size, unit = parts_rng.choice([(4, "GB"), (8, "GB"), (8, "GB"), (6000, "MB")])
            add_part(container_path, "memory", size, unit)
        if has_disks and parts_rng.random() < 0.7:
            add_part(node, "storage", parts_rng.choice([2, 4]), "TB")
        if uplinks:
            port = add_part(node, "bandwidth", parts_rng.choice([4, 6]), "GB/s")
            self.add_edges("USES", [port], [self.rng.choice(uplinks)])
        return node


def generate_cluster(rng):
    builder = _ClusterBuilder(rng)
    root_path = builder.add("", "cluster") if builder.is_drawn(0.7) else ""
    racks = [builder.add(root_path, "rack") for _ in range(rng.choice([0, 1, 2, 2, 3]))]
    uplinks = [builder.add(root_path, "bandwidth", 8, "GB/s") for _ in range(rng.choice([0, 1, 2]))]
    if uplinks:
        builder.add_edges(
            "USES", uplinks, [builder.add(root_path, "bandwidth", 12, "GB/s", "lustre")]
        )
    seeds = [rng.random() for _ in range(rng.randint(1, 3))]
    has_disks = builder.is_drawn(0.4)
    container_paths = sorted(rng.choice(racks * 4 + [root_path]) for _ in range(rng.randint(2, 5)))
    nodes = [
        builder.add_node(path, type(rng)(rng.choice(seeds)), has_disks, uplinks)
        for path in container_paths
    ]
    for rack in racks:
        for _ in range(rng.choice([0, 1, 2])):
            builder.add(rack, "ssd")
        if builder.is_drawn(0.4):
            builder.add(rack, "storage", 6, "TB")
    _add_groups(builder, root_path, racks, nodes)
    _add_shared_resources(builder, root_path, racks, nodes)
    return Inventory(builder.resources, list(dict.fromkeys(builder.edges)))


def _add_groups(builder, root_path, racks, nodes):
    rng = builder.rng
    leaf_switches = [
        builder.add(rng.choice([root_path, *racks]), "switch") for _ in range(rng.randint(0, 3))
    ]
    for node in nodes if leaf_switches else ():
        builder.add_edges(
            "HAS_A", rng.choices(leaf_switches, k=rng.choice([0, 1, 1, 1, 1, 2])), [node]
        )
    if leaf_switches and builder.is_drawn(0.6):
        builder.add_edges("HAS_A", [builder.add(root_path, "switch")], leaf_switches)
    for _ in range(rng.choice([0, 1, 2])):
        builder.add_edges(
            "HAS_A", [builder.add("", "partition")], builder.sample_paths(nodes + racks[:1])
        )


def _add_shared_resources(builder, root_path, racks, nodes):
    rng = builder.rng
    pdus = []
    for users in [[rack] for rack in racks] or [nodes[:1], nodes[1:]]:
        for _ in range(rng.choice([0, 1, 1, 1, 2])):
            container_path = rng.choice([root_path, root_path, users[0] if racks else root_path])
            pdus.append(builder.add(container_path, "power", rng.choice([6, 10]), "W"))
            builder.add_edges("USES", users, pdus[-1:])
    if pdus and builder.is_drawn(0.7):
        builder.add_edges(
            "USES", builder.sample_paths(pdus), [builder.add(root_path, "power", 12, "W", "feed")]
        )
    for name in ("matlab", "ansys")[: rng.randint(0, 2)]:
        license_path = builder.add(
            rng.choice([root_path, ""]), "license", rng.randint(1, 4), name=name
        )
        if builder.is_drawn(0.3):
            builder.add_edges("USES", builder.sample_paths(nodes), [license_path])
    for _ in range(rng.choice([0, 1, 2])):
        builder.add_edges(
            "USES", builder.sample_paths(nodes + racks), [builder.add(root_path, "filesystem")]
        )


def generate_holds(rng, inventory):
    """Return random holds of every kind on `inventory`, for a job to adopt."""
    exclusive_probabilities = {"rack": 0.15, "node": 0.4, "socket": 0.3, "core": 0.7, "gpu": 0.7}
    holds = [rng.choice([item.path for item in inventory.resources if item.type == "core"])]
    for resource in inventory.resources:
        if resource.size is not None:
            if rng.random() < 0.8:
                amount = rng.choice([resource.size, -(-resource.size // 2)])
                holds.append({"path": resource.path, "amount": amount})
        elif rng.random() < exclusive_probabilities.get(resource.type, 0.1):
            holds.append(resource.path)
        elif resource.type not in exclusive_probabilities and rng.random() < 0.7:
            holds.append({"path": resource.path, "exclusive": False})
    return holds
