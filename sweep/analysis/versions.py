"""Order cuDNN versions, match them as users type them, and pair those of two runs."""

import re
from collections.abc import Sequence

_VERSION = re.compile(r"([0-9]{1,6}(?:\.[0-9]{1,6}){0,3})(?:#([0-9]{1,6}))?")


def is_version(text: str) -> bool:
    return _VERSION.fullmatch(text) is not None


def version_order(label: str) -> tuple[tuple[int, ...], int, str]:
    """Puts 9.9.0 before 9.10.0, and that before 9.10.0#2."""
    found = _VERSION.fullmatch(label)
    if not found:
        return (), 0, label
    return tuple(map(int, found[1].split("."))), int(found[2] or 1), label


def names_version(typed: str, label: str) -> bool:
    """`9.19` and `9.19.0.56` both name 9.19.0, and `9.1` does not."""
    if not (is_version(typed) and is_version(label)):
        return typed == label
    (wanted, wanted_copy, _), (found, found_copy, _) = version_order(typed), version_order(label)
    shared = min(len(wanted), len(found))
    return wanted[:shared] == found[:shared] and ("#" not in typed or wanted_copy == found_copy)


def pair_versions(base: Sequence[str], new: Sequence[str]) -> list[tuple[str, str]]:
    """Every new label, with its equal in the base, else the nearest below it, else the base's oldest."""
    rising = sorted(base, key=version_order)
    pairs = []
    for label in sorted(new, key=version_order):
        not_newer = [other for other in rising if version_order(other) <= version_order(label)]
        pairs.append((not_newer[-1] if not_newer else rising[0], label))
    return pairs
