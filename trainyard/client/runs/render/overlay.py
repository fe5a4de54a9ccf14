"""Lays the user's `pod:` over a pod template."""

from typing import Any


def without_empty(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value or value is False}


def overlaid(base: Any, overlay: Any) -> Any:
    """Mappings merge by key, and lists of named items by name. `null` removes a key; other lists add up."""
    if isinstance(overlay, dict):
        below = base if isinstance(base, dict) else {}
        merged = below | {key: overlaid(below.get(key), value) for key, value in overlay.items()}
        return {key: value for key, value in merged.items() if value is not None}
    if not (isinstance(base, list) and isinstance(overlay, list)):
        return overlay
    items = [*base, *overlay]
    if not all(isinstance(item, dict) for item in items):
        return overlay  # words, such as a command's
    by_identity: dict[object, Any] = {}
    for index, item in enumerate(items):
        # One volume may be mounted twice, so mounts go by their path.
        identity = str(item.get("mountPath") or item.get("name") or "") or index
        by_identity[identity] = overlaid(by_identity.get(identity), item)
    return list(by_identity.values())
