"""Computes the statuses after a reload, so that nothing moved or renamed comes up silently."""

from collections.abc import Mapping

from graphmatch.model.refusals import abbreviate_names
from graphmatch.model.resources import NODE_TYPES, is_within_path, list_ancestor_paths
from graphmatch.store.anchoring import Anchoring
from graphmatch.store.successors import ClusterVersion, ResourceIndex, SuccessorFinder


class StatusTransfer:
    """`before` and `after` have the resources of the anchors that differ in `old` and `new`."""

    def __init__(
        self, old: Anchoring, new: Anchoring, before: ResourceIndex, after: ResourceIndex
    ) -> None:
        self._old, self._new = (
            ClusterVersion(old, before, after),
            ClusterVersion(new, after, before),
        )
        self._successors = SuccessorFinder(self._old, self._new)
        self._unmatched_cache: dict[str, list[str]] = {}
        removed, added = self._old.exclusive, self._new.exclusive
        self.warnings: list[str] = []
        self.statuses = {p: status for p, status in old.statuses.items() if p not in removed}
        # The statuses in a file count only for resources that are new.
        self.statuses |= {p: status for p, status in new.statuses.items() if p in added}
        if not (old.statuses and removed and added):
            return
        for path, status in old.statuses.items():
            if path in removed:
                self._transfer_own_status(path, status)
        for path in removed:  # each after its container
            if path not in old.statuses and (source := _find_status_source(old.statuses, path)):
                self._transfer_inherited_status(path, source, old.statuses[source])
        for path, status in old.statuses.items():
            if path in removed:
                self._warn_of_possible_rename(path, status)
            else:
                self._warn_of_reused_path(path, status)

    def _transfer_own_status(self, path: str, status: str) -> None:
        successors = self._successors.find_paths(path)
        for successor in successors:
            if self.statuses.get(successor) != "down":
                self.statuses[successor] = status
        if len(successors) > 1:
            self.warnings.append(
                f"{path} was {status}, and matches several added resources, so all are {status}: "
                f"{abbreviate_names(successors)}. Set those up that should be in service."
            )

    def _transfer_inherited_status(self, path: str, source: str, status: str) -> None:
        for successor in self._successors.find_paths(path):
            if not _find_status_source(self.statuses, successor):
                self.statuses[successor] = status
                self.warnings.append(
                    f"{successor} is now {status} itself, because it was in {source}, which was "
                    f"{status}. Set it up if it should be in service."
                )

    def _warn_of_possible_rename(self, path: str, status: str) -> None:
        """Warn if `path` has no successor, while a resource of its type has no predecessor."""
        old, find_paths = self._old, self._successors.find_paths
        if find_paths(path):
            return
        node = old.get_node(path)
        nodes = find_paths(node) if node else []
        subject = node if node and not nodes else path
        candidates = [
            candidate
            for candidate in self._find_unmatched_paths(old.exclusive[subject].type)
            if not nodes or any(is_within_path(candidate, node_path) for node_path in nodes)
        ]
        if candidates:
            self.warnings.append(
                f"{path} was {status} and is removed, and these added resources are up: "
                f"{abbreviate_names(candidates)}. If {subject} was renamed to one of them, "
                "set the status again."
            )

    def _warn_of_reused_path(self, path: str, status: str) -> None:
        """Warn if nodes with the name of `path`, or of its node, were both removed and added.

        With repeated names, a renamed rack may have taken the path of another.
        """
        entries = self._old.anchoring.entries
        anchor = next(
            entries[p].resource for p in (path, *list_ancestor_paths(path)) if p in entries
        )
        if anchor.type not in NODE_TYPES or not self._old.has_same_name(anchor):
            return
        added = self._new.paths_by_key.get((None, (anchor.type, anchor.name)), ())
        if candidates := [p for p in added if not _find_status_source(self.statuses, p)]:
            self.warnings.append(
                f"{path} stays {status}, and these moved nodes of the same name are up: "
                f"{abbreviate_names(candidates)}. If {anchor.path} moved to one of them, "
                "set the status again."
            )

    def _find_unmatched_paths(self, resource_type: str) -> list[str]:
        """Return the added resources of `resource_type` that are up and have no predecessor."""
        if resource_type not in self._unmatched_cache:
            removed, added = (
                [path for path, each in version.exclusive.items() if each.type == resource_type]
                for version in (self._old, self._new)
            )
            matched = {each for path in removed for each in self._successors.find_paths(path)}
            self._unmatched_cache[resource_type] = [
                p for p in added if p not in matched and not _find_status_source(self.statuses, p)
            ]
        return self._unmatched_cache[resource_type]


def _find_status_source(statuses: Mapping[str, str], path: str) -> str | None:
    """Return `path` or its nearest container that is not up, or None if all are up."""
    return next(
        (candidate for candidate in (path, *list_ancestor_paths(path)) if candidate in statuses),
        None,
    )
