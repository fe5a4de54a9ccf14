"""Merges overlays, such as the user's `pod` and `manifest`, into rendered objects."""

from typing import Any


def without_empty(fields: dict[str, Any]) -> dict[str, Any]:
    """Returns the fields without those that are None, zero or empty. False is kept."""
    return {key: value for key, value in fields.items() if value or value is False}


def overlaid(base: Any, overlay: Any) -> Any:
    """Returns `base` with `overlay` merged in. Mappings merge by key, and `null` removes a key.

    In a list of mappings, items merge by mount path or name, and others are appended. Any other list is replaced.
    """
    if isinstance(overlay, dict):
        below = base if isinstance(base, dict) else {}
        merged = below | {key: overlaid(below.get(key), value) for key, value in overlay.items()}
        return {key: value for key, value in merged.items() if value is not None}
    if not (isinstance(base, list) and isinstance(overlay, list)):
        return overlay
    items = [*base, *overlay]
    if not all(isinstance(item, dict) for item in items):
        return overlay  # a list of plain values, such as a command
    by_identity: dict[object, Any] = {}
    for index, item in enumerate(items):
        # One volume may be mounted twice, so mounts are matched by their path.
        identity = str(item.get("mountPath") or item.get("name") or "") or index
        by_identity[identity] = overlaid(by_identity.get(identity), item)
    return list(by_identity.values())
