"""Translate a Slurm job into one jobspec for each combination of its components' variants."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import chain, product
from math import prod
from typing import Any, NamedTuple

from graphmatch.formats import slurm_values
from graphmatch.jobspecs.limits import MAX_ALTERNATIVES
from graphmatch.jobspecs.slurm.arguments import (
    SlurmArguments,
    list_directive_warnings,
    read_arguments,
)
from graphmatch.jobspecs.slurm.resources import ComponentVariant, list_variants
from graphmatch.jobspecs.slurm.site import Site
from graphmatch.jobspecs.slurm.timing import translate_moment
from graphmatch.model.errors import InputError, Position


class Translation(NamedTuple):
    jobspec: dict[str, Any]  # an RFC 14 jobspec, or an `any-of` of them
    warnings: tuple[str, ...]


def translate_request(text: str, source_name: str, site: Site, now: float) -> Translation:
    """Translate the options or the script in `text`. Times of day are those after `now`."""
    components = read_arguments(text, source_name)
    is_single = len(components) == 1
    component_variants = [
        list_variants(
            arguments,
            site,
            "default" if is_single else f"component{index}",
            is_only_component=is_single,
        )
        for index, arguments in enumerate(components)
    ]
    licenses = [
        arguments.parse_value("licenses", slurm_values.parse_licence_alternatives) or [{}]
        for arguments in components
    ]
    if prod(map(len, licenses)) * prod(map(len, component_variants)) > MAX_ALTERNATIVES:
        message = f"its partitions, features and licences make over {MAX_ALTERNATIVES} choices."
        raise InputError(message, Position(source_name))
    system = _build_system_attributes(components, list(chain(*component_variants)), now)
    jobspecs = [
        _build_jobspec(combination, license_choice, system)
        for license_choice in product(*licenses)
        for combination in product(*component_variants)
    ]
    warnings = [variants[0].warning for variants in component_variants if variants[0].warning]
    passthrough = _collect_passthrough_options(components)
    if jobspecs[1:]:
        jobspec = {"any-of": jobspecs} | ({"attributes": passthrough} if passthrough else {})
    else:
        jobspec = jobspecs[0] | {"attributes": jobspecs[0]["attributes"] | passthrough}
    return Translation(jobspec, (*list_directive_warnings(text), *warnings))


def _parse_common_value[T](
    components: Sequence[SlurmArguments], name: str, parser: Callable[[str], T]
) -> T | None:
    """Return the value of option `name`, which must be equal in all `components` that have it."""
    present = [arguments for arguments in components if name in arguments]
    values = [arguments.parse_value(name, parser) for arguments in present]
    for arguments, value in zip(present, values, strict=True):
        if value != values[0]:
            raise arguments[name].make_error("all components must have the same value.")
    return values[0] if values else None


def _build_system_attributes(
    components: Sequence[SlurmArguments], variants: Sequence[ComponentVariant], now: float
) -> dict[str, Any]:
    """Return the keys of the whole job that no choice affects. An absent one is None."""
    parse_moment = partial(translate_moment, now)
    is_exclusive_to_user = any(variant.partition.exclusive_user for variant in variants) or any(
        "exclusive" in arguments and arguments["exclusive"].value for arguments in components
    )
    return {
        "layout": _parse_common_value(components, "distribution", slurm_values.parse_layout),
        "begin": _parse_common_value(components, "begin", parse_moment),
        "deadline": _parse_common_value(components, "deadline", parse_moment),
        "reservation": _parse_common_value(components, "reservation", str) or None,
        "policy": "spread" if variants[0].partition.least_loaded else None,
        "owner-exclusive": is_exclusive_to_user or None,
    }


def _build_jobspec(
    combination: Sequence[ComponentVariant],
    licenses: Sequence[Mapping[str, int]],
    common_system: Mapping[str, Any],
) -> dict[str, Any]:
    license_counts: Counter[str] = sum(map(Counter, licenses), Counter())
    resources = [variant.resource for variant in combination]
    resources += [
        {"type": "license", "name": name, "count": count} for name, count in license_counts.items()
    ]
    # The components end together, so the longest limit applies. 0 is unlimited.
    durations, minimums = zip(*(variant.time_limits for variant in combination), strict=True)
    system = {
        **common_system,
        "duration": max(durations) if all(durations) else 0,
        "min-duration": max(minimums) if all(minimums) else None,
        "where": combination[0].job_filter or None,
    }
    return {
        "version": 1,
        "resources": resources,
        "tasks": [variant.tasks for variant in combination],
        "attributes": {
            "system": {key: value for key, value in system.items() if value is not None}
        },
    }


def _collect_passthrough_options(components: Sequence[SlurmArguments]) -> dict[str, Any]:
    """Return the options that do not affect matching as user attributes. The first value wins."""
    passthrough: dict[str, Any] = {}
    for arguments in components:
        for name, (option, value, _) in arguments.items():
            if option.effect == "kept":
                # The values of exported variables may be secret, and every user can read a job.
                stored_value = re.sub("=[^,]*", "", value) if name == "export" else value
                passthrough.setdefault(name, stored_value or True)
    return {"user": {"slurm": passthrough}} if passthrough else {}
