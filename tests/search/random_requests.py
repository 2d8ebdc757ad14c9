"""Random request documents over the resource types of one cluster."""

from itertools import count

from graphmatch.jobspecs import read_request
from tests.reference import Reference
from tests.reference.encoding import find_spare_template
from tests.reference.ranges import (
    convert_ranges_to_totals,
    iter_outer_ranges,
    list_ranges,
    list_totals,
)
from tests.search import random_forms

_CHILD_TYPES = {
    None: "node node node core core core gpu socket memory rack switch switch partition cluster "
    "ssd storage power license bandwidth",
    "cluster": "rack node node switch core ssd power",
    "rack": "node node node core gpu socket ssd storage power memory",
    "switch": "node node node core gpu switch",
    "partition": "node node core gpu rack",
    "node": "core core core gpu gpu socket socket memory memory power bandwidth storage",
    "socket": "core core gpu memory",
}
_CONTAINER_TYPES = {
    "core": "node socket rack switch",
    "gpu": "node socket partition",
    "socket": "node rack",
    "memory": "node socket",
    "node": "rack switch switch partition cluster",
    "ssd": "rack",
}
_UNITS = {"memory": "GB", "storage": "TB", "power": "W", "bandwidth": "GB/s", "license": None}
_FILTERS = {
    "node": ["arch = x86", "arch != x86", "rank < 2 or watts > 100", "name in node[1-3]"],
    "gpu": ["model = a", "model in [b]"],
    "core": ["fast", "not fast"],
    "memory": ["size > 4"],
}
_RANGES = ["1+", "1-2", "1-3", "2-4", "1,3", "1-4:2:*", "2+"]
_FORM_PROBABILITIES = {
    random_forms.add_total: 0.1,
    random_forms.add_threads: 0.25,
    random_forms.add_comparison: 0.15,
    random_forms.add_node_condition: 0.15,
    random_forms.add_whole_pool: 0.1,
}


class RequestGenerator:
    def __init__(self, rng, inventory, parent=None):
        self._rng = rng
        self._idle_reference = Reference(inventory, parent=parent)
        self._names_by_type = {}
        for resource in inventory.resources:
            self._names_by_type.setdefault(resource.type, []).append(resource.name)

    def generate_request(self):
        """Return a random request. Most are infeasible, so 75% of those are redrawn."""
        while True:
            request = self._generate_unfiltered_request()
            if (
                self._is_drawn(0.25)
                or self._idle_reference.find_fitting_alternative(read_request(request)) is not None
            ):
                return request

    def _generate_unfiltered_request(self):
        if self._is_drawn(0.15):
            return self._add_forms(self._generate_competing_groups())
        if self._is_drawn(0.12):
            document = random_forms.generate_divided_request(self._rng, self._names_by_type)
            return self._add_forms(document, except_for=random_forms.add_total)
        if self._is_drawn(0.06):
            return {"any-of": [self._generate_alternative(), self._generate_alternative()]}
        return self._generate_alternative()

    def _add_forms(self, document, except_for=None):
        for add_form, probability in _FORM_PROBABILITIES.items():
            if add_form is not except_for and self._is_drawn(probability):
                add_form(self._rng, random_forms.list_entries(document))
        return document

    def _is_drawn(self, probability):
        return self._rng.random() < probability

    def _choose_type(self, type_names):
        """Return one of the space-separated `type_names` that the cluster has, or None."""
        resource_types = [
            resource_type
            for resource_type in type_names.split()
            if resource_type in self._names_by_type
        ]
        return self._rng.choice(resource_types) if resource_types else None

    def _generate_competing_groups(self):
        """Return overlapping task groups, so that a greedy choice for one often starves another."""
        groups = []
        for _ in range(self._rng.randint(2, 4)):
            resource_types = [
                self._choose_type("core core core gpu memory socket power") for _ in range(2)
            ]
            rspec = [
                self._generate_pool_request(name) if name in _UNITS else {"type": name}
                for name in dict.fromkeys(resource_types)
            ]
            for resource_request in rspec:
                if resource_request["type"] == "core":
                    resource_request["count"] = self._rng.randint(1, 3)
                if resource_request["type"] in _FILTERS and self._is_drawn(0.3):
                    resource_request["where"] = self._rng.choice(_FILTERS[resource_request["type"]])
            groups.append({"tasks": self._rng.randint(1, 2), "rspec": rspec})
        return {"task-groups": groups, "duration": 60}

    def _generate_alternative(self):
        """Return a request without alternatives, which may have `spares` or `work`."""
        document = self._add_forms(self._generate_resources_and_options())
        options = document.get("attributes", {}).get("system", document)
        (alternative,) = read_request(document).alternatives
        if any(map(list_totals, convert_ranges_to_totals(alternative).resources)):
            return document
        if self._is_drawn(0.15) and find_spare_template(alternative.resources):
            options["spares"] = self._rng.choice([1, 1, 2])
        if not self._has_phases and self._is_moldable(alternative) and self._is_drawn(0.6):
            del options["duration"]
            options["work"] = self._rng.choice([30, 100, 140, 400])
        return document

    def _is_moldable(self, alternative):
        """Return whether the first range is an outer range, of no pool, that no link can nest."""
        first = next(iter_outer_ranges(alternative.resources, self._idle_reference.graph), None)
        return (
            first is next(iter(list_ranges(alternative)), False)
            and first.type not in _UNITS
            and not any(link.incoming for item in (first, *first.children) for link in item.links)
        )

    def _generate_resources_and_options(self):
        rng = self._rng
        self._labels, self._ids, self._remaining_requests = [], count(), rng.choice([2, 3, 4, 5, 7])
        options = {"duration": rng.choice([0, 20, 60, 200])}
        self._has_phases = options["duration"] and self._is_drawn(0.15)
        if self._is_drawn(0.12):
            options["constraints"] = rng.choice(_FILTERS["node"])
        if self._is_drawn(0.05):
            options["prefer"] = rng.choice(_FILTERS["node"])
        if self._is_drawn(0.08):
            options["power"] = f"{rng.choice([200, 350, 500])} W"
        if self._is_drawn(0.4):
            resource_requests = self._generate_resource_requests(None, "with", slot_probability=0.5)
            return {"version": 1, "resources": resource_requests, "attributes": {"system": options}}
        if self._is_drawn(0.35):
            options["job-resources"] = [
                self._generate_labelled_request() for _ in range(rng.choice([1, 1, 2]))
            ]
        groups = [
            {
                "tasks": self._choose_slot_count([1, 1, 2, 2, 3, 4]),
                "rspec": self._generate_resource_requests(None, "contains"),
            }
            for _ in range(rng.choice([1, 1, 1, 2, 2, 3]))
        ]
        return options | {"task-groups": groups}

    def _generate_labelled_request(self):
        resource_type = self._choose_type("node node switch rack socket license power filesystem")
        resource_request = self._generate_resource_request(resource_type, "contains") | {
            "label": f"l{next(self._ids)}"
        }
        self._labels.append((resource_type, resource_request["label"]))
        return resource_request

    def _choose_count(self, counts):
        return self._rng.choice(_RANGES if self._is_drawn(0.1) else counts)

    def _choose_slot_count(self, counts):
        return str(self._choose_count(counts)).replace("+", "-6")

    def _generate_resource_requests(self, parent, children_key, slot_probability=0.06):
        resource_requests = []
        while not resource_requests or (self._remaining_requests > 0 and self._is_drawn(0.35)):
            if self._remaining_requests > 0 and self._is_drawn(slot_probability):
                members = self._generate_resource_requests(
                    parent, children_key, slot_probability=0.05
                )
                resource_requests.append(
                    {
                        "type": "slot",
                        "count": self._choose_slot_count([1, 2, 2, 3]),
                        children_key: members,
                    }
                )
                link = self._is_drawn(0.15) and self._generate_link("core", children_key)
                if link and members[0]["type"] not in (*_UNITS, "slot"):
                    resource_requests[-1]["links"] = [link]
            else:
                resource_requests.append(
                    self._generate_resource_request(
                        self._choose_type(_CHILD_TYPES[parent]), children_key
                    )
                )
        return resource_requests

    def _generate_resource_request(self, resource_type, children_key):
        rng = self._rng
        self._remaining_requests -= 1
        resource_request = (
            self._generate_pool_request(resource_type)
            if resource_type in _UNITS
            else self._generate_discrete_request(resource_type)
        )
        if resource_type in _FILTERS and self._is_drawn(0.2):
            resource_request[rng.choice(["where", "where", "prefer"])] = rng.choice(
                _FILTERS[resource_type]
            )
        if self._has_phases and self._is_drawn(0.5):
            resource_request["phase"] = rng.choice(
                [{"length": 10}, {"offset": 10}, {"offset": -5}, {"length": 5, "every": 50}]
            )
        if resource_type in _CHILD_TYPES and self._remaining_requests > 0 and self._is_drawn(0.7):
            resource_request[children_key] = self._generate_resource_requests(
                resource_type,
                children_key,
                slot_probability=0.2 if children_key == "with" else 0.05,
            )
        if self._is_drawn(0.5 if self._labels else 0.15) and (
            link := self._generate_link(resource_type, children_key)
        ):
            resource_request["links"] = [link]
        return resource_request

    def _generate_discrete_request(self, resource_type):
        counts = {"core": [1, 1, 2, 2, 3], "node": [1, 1, 2, 3]}.get(resource_type, [1, 1, 1, 2])
        resource_request = {"type": resource_type, "count": self._choose_count(counts)}
        if self._is_drawn(0.35):
            resource_request["sharing"] = self._rng.choice(["exclusive", "job-exclusive", "shared"])
        if self._is_drawn(0.1):
            resource_request["distinct"] = self._is_drawn(0.6)
        if self._is_drawn(0.05):
            resource_request |= {
                "name": self._rng.choice(self._names_by_type[resource_type]),
                "count": 1,
            }
        return resource_request

    def _generate_pool_request(self, resource_type):
        rng = self._rng
        if resource_type == "license":
            return {
                "type": resource_type,
                "name": rng.choice(self._names_by_type[resource_type]),
                "count": self._choose_count([1]),
            }
        resource_request = {
            "type": resource_type,
            "count": self._choose_count([1, 2, 3, 4, 5, 7]),
            "unit": _UNITS[resource_type],
        }
        if resource_type == "memory" and self._is_drawn(0.2):
            resource_request |= {"count": rng.choice([1500, 3000]), "unit": "MB"}
        if self._is_drawn(0.08):
            resource_request["name"] = rng.choice(self._names_by_type[resource_type])
        return resource_request | ({"split": False} if self._is_drawn(0.2) else {})

    def _generate_link(self, resource_type, children_key):
        rng = self._rng
        containers = _CONTAINER_TYPES.get(resource_type, "")
        usable_types = "" if resource_type in _UNITS else "license power filesystem"
        containment_link = rng.choice(
            ["has-a", "has-a", "contains", "has-a*", "has-a*1..2", "contains*1"]
        )
        usage_link = rng.choice(["uses", "uses", "uses*", "uses*2"])
        link_options = [
            (containment_link, "in", containers),
            (usage_link, "out", usable_types),
            (containment_link, "out", _CHILD_TYPES.get(resource_type, "")),
        ]
        rng.shuffle(link_options)
        for link_type, direction, resource_types in link_options:
            for target_type, label in self._labels:
                if target_type in resource_types.split() and self._is_drawn(
                    0.9 if resource_types is not _CHILD_TYPES.get(resource_type) else 0.2
                ):
                    return {"type": link_type, "direction": direction, "target": label}
        link_type, direction, resource_types = link_options[0]
        if not (target_type := self._choose_type(resource_types)):
            return None
        target = (
            self._generate_pool_request(target_type)
            if target_type in _UNITS
            else self._generate_discrete_request(target_type)
        )
        if link_type == usage_link and self._is_drawn(0.3):
            target["per"] = rng.choice(["job", "slot"])
        return {"type": link_type, "direction": direction, "target": target}
