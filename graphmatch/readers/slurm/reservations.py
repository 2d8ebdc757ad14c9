"""Conversion of Slurm's reservations to holds on nodes, cores and licences."""

from graphmatch.formats.hostlists import compress_hostlist
from graphmatch.model.jobs import Hold
from graphmatch.readers.slurm.index import SiteIndex
from graphmatch.readers.slurm.snapshot import SlurmReservation


def build_reservation_holds(
    reservation: SlurmReservation, site: SiteIndex, warnings: list[str]
) -> list[Hold]:
    """Return the holds of `reservation` on what `site` has. Add what it lacks to `warnings`."""
    holds, missing_names = [], []
    for name in dict.fromkeys(reservation.nodes):
        if name not in site.nodes:
            missing_names.append(name)
            continue
        node, layout = site.nodes[name]
        cores, indexes = layout.get_parts("core"), set(reservation.cores.get(name, ()))
        if indexes and max(indexes) < len(cores) and len(indexes) < len(cores):
            holds += [Hold(node.path + cores[index].path, "core") for index in indexes]
        else:
            holds.append(Hold(node.path, "node"))
    for name, seat_count in reservation.licenses.items():
        if name not in site.licenses:
            missing_names.append(name)
        elif amount := min(seat_count, site.licenses[name].size or 0):
            holds.append(Hold(site.licenses[name].path, "license", amount, exclusive=False))
    subject = f"the reservation {reservation.name}"
    if missing_names:
        warnings.append(
            f"{subject} has what the cluster lacks: {compress_hostlist(missing_names)}."
        )
    if not holds:
        warnings.append(f"{subject} is left out: it has no node or licence of the cluster.")
    return holds
