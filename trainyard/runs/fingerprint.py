"""What decides whether a run trains again."""

from collections.abc import Mapping
from typing import Any

from trainyard.spec.secret import is_secret
from trainyard.spec.values import quantity_of
from trainyard.system.files import digest_of

_CAN_CHANGE = ("wait", "retries", "deadline", "suspend")


def fingerprint(authored: Mapping[str, Any], earlier: list[str]) -> str:
    """Never change what this returns for a given declaration: every finished run would train again."""
    fixed = {key: value for key, value in authored.items() if key not in _CAN_CHANGE}
    return "v1:" + digest_of([_normal(fixed), sorted(earlier)])[:32]


def _normal(section: Mapping[str, Any]) -> dict[str, Any]:
    """Without secrets' values, and with one spelling for what has several."""
    normal = dict(section)
    if "env" in normal:
        normal["env"] = {name: {"secure": ""} if is_secret(value) else value for name, value in normal["env"].items()}
    if normal.get("memory"):
        normal["memory"] = quantity_of(normal["memory"])
    if "after" in normal:
        normal["after"] = sorted(set(normal["after"]))
    if "roles" in normal:
        normal["roles"] = {name: _normal(role) for name, role in normal["roles"].items()}
    return {key: value for key, value in normal.items() if value not in (None, {}, [])}
