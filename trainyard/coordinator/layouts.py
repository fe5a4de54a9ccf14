"""Checks whether sites have the same model, by the names and shapes of their tensors."""

from trainyard.pod.federation.tensor_file import Layout

_NAMED = 8


def difference(own: Layout, model: Layout, whose: str) -> str | None:
    """Describes how a site's layout differs from the model's, if it does. Types may differ: sites convert them."""
    found = [f"it lacks {name}" for name in sorted(model.keys() - own.keys())]
    found += [f"{name} is unknown" for name in sorted(own.keys() - model.keys())]
    found += [
        f"{name} has the shape {own[name].shape} and not {model[name].shape}"
        for name in sorted(own.keys() & model.keys())
        if own[name].shape != model[name].shape
    ]
    more = [f"and {len(found) - _NAMED} more"] if found[_NAMED:] else []
    listed = "; ".join(found[:_NAMED] + more)
    return f"its model is not that of {whose}: {listed}. Mend it, or its `mapping`." if found else None


def largest_agreeing_group(layouts: dict[str, Layout]) -> list[str]:
    """Returns the largest group of sites whose layouts agree. On a tie, the group of the earliest site wins."""
    groups = ([name for name, own in layouts.items() if not difference(own, model, "")] for model in layouts.values())
    return max(groups, key=len)
