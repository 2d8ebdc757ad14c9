"""A cluster before validation, with the source position of each resource and edge."""

from dataclasses import dataclass, field

from graphmatch.formats.documents import Field
from graphmatch.model.errors import InputError, Position
from graphmatch.model.resources import Edge, Inventory, PropertyRule, Resource

type Origin = Field | Position


def make_error_at(origin: Origin, message: str) -> InputError:
    return origin.make_error(message) if isinstance(origin, Field) else InputError(message, origin)


@dataclass(slots=True)
class ClusterDraft:
    """A reader's mutable output. `origins[i]` is the source position of `resources[i]`."""

    source: str
    # True for files that other programs generate: invalid properties are warnings, not errors.
    lenient: bool = False
    resources: list[Resource] = field(default_factory=list)
    origins: list[Origin] = field(default_factory=list)
    edges: dict[Edge, Origin] = field(default_factory=dict)
    schema: tuple[PropertyRule, ...] = ()
    warnings: list[str] = field(default_factory=list)

    @staticmethod
    def from_inventory(inventory: Inventory, source: str) -> ClusterDraft:
        origin = Position(source)
        return ClusterDraft(
            source,
            resources=list(inventory.resources),
            origins=[origin] * len(inventory.resources),
            edges=dict.fromkeys(inventory.edges, origin),
            schema=inventory.schema,
            warnings=list(inventory.warnings),
        )

    def add_resource(self, resource: Resource, origin: Origin) -> None:
        self.resources.append(resource)
        self.origins.append(origin)

    def update_resource(self, index: int, **fields: object) -> None:
        self.resources[index] = self.resources[index]._replace(**fields)  # type: ignore[arg-type]

    def make_error(self, index: int, message: str) -> InputError:
        """Return an error at the origin of the resource at `index`."""
        return make_error_at(self.origins[index], message)
