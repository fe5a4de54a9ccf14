"""Computes a run's fingerprint, which decides whether the run trains again."""

from collections.abc import Mapping
from typing import Any

from trainyard.client.system.files import digest_of
from trainyard.spec.secret import is_secret
from trainyard.spec.values import quantity_of

_CAN_CHANGE = ("wait", "retries", "deadline", "suspend", "priority", "stall", "ship")
_GUEST_KEYS = {"key", "sites", "invitation"}


def fingerprint(authored: Mapping[str, Any], earlier: list[str]) -> str:
    """Returns a hash of the keys that affect training, and of the fingerprints of the runs that it comes after.

    Never change what this returns for a given declaration: every finished run would train again.
    """
    fixed = {key: value for key, value in authored.items() if key not in _CAN_CHANGE}
    return "v1:" + digest_of([_normal(fixed), sorted(earlier)])[:32]


def _normal(section: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the section without the values of secrets, and with equivalent spellings made the same."""
    normal = dict(section)
    if "env" in normal:
        normal["env"] = {name: {"secure": ""} if is_secret(value) else value for name, value in normal["env"].items()}
    if normal.get("memory"):
        normal["memory"] = quantity_of(normal["memory"])
    if "after" in normal:
        normal["after"] = sorted(set(normal["after"]))
    if normal.get("federation"):  # a site is invited or revoked while the others train
        parts = ((part, settings) for part, settings in normal["federation"].items() if settings is not None)
        normal["federation"] = {part: {key: own[key] for key in own.keys() - _GUEST_KEYS} for part, own in parts}
    if "roles" in normal:
        normal["roles"] = {name: _normal(role) for name, role in normal["roles"].items()}
    return {key: value for key, value in normal.items() if value not in (None, {}, [])}
