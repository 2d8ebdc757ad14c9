"""Readers for the keys that a resource request may have in every dialect."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, get_args

from graphmatch.formats import times
from graphmatch.formats.documents import Field, attach_position, describe_value, wrap_value
from graphmatch.jobspecs import filters, limits
from graphmatch.jobspecs.counts import read_count
from graphmatch.jobspecs.drafts import ResourceDraft
from graphmatch.model.counts import ONE_OR_MORE
from graphmatch.model.errors import InputError
from graphmatch.model.filters import And, Filter
from graphmatch.model.request import THREAD, Per, Phase, Sharing
from graphmatch.model.units import get_unit_ratio

_NON_SLOT_KEYS = (
    *("name", "unit", "where", "constraints", "prefer", "distinct", "split", "per"),
    *("threads-per-core", "contiguous", "at-least"),
)
KEYS = ("count", "total", "label", "sharing", "exclusive", "phase", *_NON_SLOT_KEYS)
# An empty value for these keys is an error, because it would silently default to 1.
NUMERIC_KEYS = ("count", "total", "tasks")


def read_word(field: Field) -> str:
    """Return the stripped text of `field`: one printable line within `MAX_WORD_LENGTH`."""
    word = field.read_string().strip()
    if len(word) > limits.MAX_WORD_LENGTH or not word.isprintable():
        raise field.make_type_error(f"one line of at most {limits.MAX_WORD_LENGTH:,} characters")
    return word


def apply_keys(draft: ResourceDraft, keys: Mapping[str, Field]) -> None:
    """Set the entries of `keys` that are in `KEYS`, and "tasks", on `draft`.

    `draft.type` must already be set.
    """
    for key in _NON_SLOT_KEYS if draft.is_slot else ():
        if key in keys:
            advice = 'Use "label".' if key == "name" else "Put it on a member."
            raise keys[key].make_error(f'a slot is not a resource, so it has no "{key}". {advice}')
    _apply_amount(draft, keys)
    _apply_total(draft, keys)
    _apply_threads(draft, keys)
    _apply_sharing(draft, keys)
    _apply_filters(draft, keys)
    if "label" in keys:
        draft.label = read_word(keys["label"])
    if "contiguous" in keys:
        draft.contiguous = keys["contiguous"].read_boolean()
    if "at-least" in keys:
        draft.at_least = tuple(map(_read_minimum, keys["at-least"].read_list(or_one=True)))
    if "split" in keys:
        draft.split = keys["split"].read_boolean()
    if "per" in keys:
        draft.per = keys["per"].read_choice(get_args(Per))
    if "phase" in keys:
        draft.phase = _read_phase(keys["phase"])
    if "tasks" in keys:
        tasks = keys["tasks"]
        minimum = 0 if draft.is_slot else 1
        draft.tasks = "*" if tasks.value == "*" else tasks.read_integer(minimum, limits.MAX_TASKS)


def apply_entries(
    draft: ResourceDraft, entries: Mapping[str, Any], allows_id: bool = False
) -> None:
    """Call `apply_keys` for the `entries` in the braces of a pattern or a shape.

    An error is positioned at the column of the invalid key.
    """
    try:
        known_keys = (*KEYS, "tasks", "id") if allows_id else (*KEYS, "tasks")
        keys = wrap_value(entries, "").read_mapping(known_keys, NUMERIC_KEYS)
        apply_keys(draft, keys)
        if "id" in keys:
            apply_id(draft, keys["id"])
    except InputError as error:
        error_position, position = error.position, draft.position
        key = (
            re.split(r"[.\[]", error_position.key or error_position.source.lstrip(": "))[0]
            if error_position
            else ""
        )
        column = position.text.find(key, position.column) + 1 if key else 0
        raise InputError(
            error.message, replace(position, column=column or position.column)
        ) from None


def apply_id(draft: ResourceDraft, field: Field) -> None:
    """Restrict `draft` to the names in `field`: a hostlist, or numeric suffixes of its type."""
    if draft.is_slot:
        raise field.make_error('a slot is not a resource, so it has no "id". Use "label".')
    names = read_word(field)
    if re.fullmatch(r"\[?[0-9,-]+\]?", names):
        names = f"{draft.type}[{names.strip('[]')}]"
    with attach_position(field):
        draft.where = filters.join_conjuncts(
            draft.where, filters.make_membership_filter("name", names)
        )


def _apply_amount(draft: ResourceDraft, keys: Mapping[str, Field]) -> None:
    if "count" in keys and str(keys["count"].value).lower() == "all" and not draft.is_slot:
        draft.takes_all = True
    elif "count" in keys:
        draft.count, draft.unit = read_count(keys["count"])
        if draft.is_slot and (draft.unit or draft.count.min % 1):
            raise keys["count"].make_type_error("a whole number of slots")
    # Fluxion writes an empty unit where there is none.
    if "unit" in keys and keys["unit"].value != "":
        unit = _normalize_unit(read_word(keys["unit"]))
        if draft.unit and get_unit_ratio(_normalize_unit(draft.unit), unit) != 1:
            raise keys["unit"].make_error(f"the count is already in {describe_value(draft.unit)}.")
        draft.unit = unit
    if draft.count.min % 1 and not draft.unit:
        raise keys["count"].make_error("a count that is not whole needs a unit, as in 1.5GB.")


def _normalize_unit(unit: str) -> str:
    return THREAD if unit.lower() in (THREAD, f"{THREAD}s") else unit


def _apply_total(draft: ResourceDraft, keys: Mapping[str, Field]) -> None:
    if "total" not in keys:
        return
    draft.total, unit = read_count(keys["total"])
    if draft.total.min % 1 or (unit and (draft.is_slot or _normalize_unit(unit) != THREAD)):
        raise keys["total"].make_type_error("a whole number of resources or slots, or a range")
    draft.unit = draft.unit or unit
    if "count" not in keys:
        draft.count = ONE_OR_MORE


def _apply_threads(draft: ResourceDraft, keys: Mapping[str, Field]) -> None:
    draft.unit = draft.unit and _normalize_unit(draft.unit)
    if "threads-per-core" in keys:
        if draft.unit != THREAD:
            raise keys["threads-per-core"].make_error(f'this needs "unit: {THREAD}".')
        draft.threads_per_core = keys["threads-per-core"].read_integer(1, limits.MAX_AMOUNT)


def _apply_sharing(draft: ResourceDraft, keys: Mapping[str, Field]) -> None:
    if "sharing" in keys:
        draft.sharing = keys["sharing"].read_choice(get_args(Sharing), "sharing mode")
        draft.distinct = None if draft.sharing == "exclusive" else False
    if "exclusive" in keys:
        is_exclusive = keys["exclusive"].read_boolean()
        if draft.sharing and is_exclusive == (draft.sharing == "shared"):
            raise keys["exclusive"].make_error(f'this contradicts "sharing: {draft.sharing}".')
        draft.sharing = draft.sharing or ("exclusive" if is_exclusive else "shared")
    if "distinct" in keys:
        draft.distinct = keys["distinct"].read_boolean()


def _apply_filters(draft: ResourceDraft, keys: Mapping[str, Field]) -> None:
    if "name" in keys:
        name = read_word(keys["name"])
        if draft.type and ("[" in name or "," in name):
            with attach_position(keys["name"]):
                draft.where = filters.join_conjuncts(
                    draft.where, filters.make_membership_filter("name", name)
                )
        else:
            draft.name = name
    if "where" in keys:
        draft.where = filters.join_conjuncts(draft.where, filters.read_filter(keys["where"]))
    if "constraints" in keys:
        draft.where = filters.join_conjuncts(
            draft.where, filters.read_constraint(keys["constraints"])
        )
    if "prefer" in keys:
        draft.prefer = filters.read_filter(keys["prefer"])


def _read_minimum(field: Field) -> tuple[int, Filter]:
    """Return the count and the filter of one entry of `at-least`."""
    keys = field.read_mapping(("count", "where"), NUMERIC_KEYS)
    if "where" not in keys:
        raise field.make_error('an entry of "at-least" needs a "where".')
    count = keys["count"].read_integer(1, limits.MAX_TASKS) if "count" in keys else 1
    return count, filters.read_filter(keys["where"]) or And(())


def _read_phase(field: Field) -> Phase | None:
    """Return the phase in `field`, or None if it covers the whole job."""
    seconds: dict[str, Any] = {}
    for key, entry in field.read_mapping(("offset", "length", "every")).items():
        with attach_position(entry):
            seconds[key] = (times.parse_offset if key == "offset" else times.parse_duration)(
                entry.value
            )
        if seconds[key] is None and entry.value == 0:
            raise entry.make_type_error("longer than 0")
    phase = Phase(**seconds)
    if phase.every and (phase.length is None or phase.length > phase.every):
        raise field.make_error('a phase that repeats needs a "length" no longer than "every".')
    return None if phase == Phase() else phase
