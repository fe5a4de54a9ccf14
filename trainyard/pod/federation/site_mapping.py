"""Translates between a site's own parameter names and shapes, and those that the federation shares."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from trainyard.pod.federation.tensor_file import TENSOR_TYPES, Layout, Tensor


class _Translation:
    def __init__(self, own_name: str, example: Any, rule: dict[str, Any]) -> None:
        self.own_name, self.dtype = own_name, example.dtype
        self.axes = rule.get("axes") or list(range(example.ndim))
        try:
            transposed = example.transpose(self.axes)
            self.turned_shape, self.shape = (
                transposed.shape,
                transposed.reshape(rule.get("shape") or transposed.shape).shape,
            )
        except ValueError as error:
            raise ValueError(f"the rule for {own_name} does not fit its shape {list(example.shape)}: {error}") from None
        if self.dtype.str not in TENSOR_TYPES:
            raise ValueError(f"{own_name} holds {self.dtype}, which cannot be averaged. Convert it, or map it to null")


class NameMapping:
    """Applies `mapping` to a site's weights. The most specific matching rule wins; with none, the name stays."""

    def __init__(self, rules: dict[str, Any], weights: dict[str, Any]) -> None:
        self._by_shared_name: dict[str, _Translation] = {}
        # Rules are ordered by specificity, since Pulumi does not keep the order of keys.
        patterns, unused = sorted(rules, key=lambda each: (-len(each.replace("*", "")), each)), set(rules)
        for own in sorted(weights):
            found = {each: re.fullmatch(re.escape(each).replace(r"\*", "(.*)"), own) for each in patterns}
            matches = [(pattern, match.groups()) for pattern, match in found.items() if match]
            unused -= {pattern for pattern, _ in matches}
            rule, parts = (rules[matches[0][0]], matches[0][1]) if matches else ({}, ())
            if rule is not None:
                self._add(own, np.asarray(weights[own]), {"name": rule} if isinstance(rule, str) else rule, parts)
        if unused:
            raise ValueError(f"no parameter is named {', '.join(sorted(unused))}, as `mapping` has it")
        if not self._by_shared_name:
            raise ValueError("there is no parameter to share")

    def _add(self, own: str, example: Any, rule: dict[str, Any], parts: tuple[str, ...]) -> None:
        name = rule["name"].replace("%", "%%").replace("*", "%s") % parts if rule.get("name") else own
        if name in self._by_shared_name:
            raise ValueError(f"`mapping` gives both {self._by_shared_name[name].own_name} and {own} the name {name}")
        self._by_shared_name[name] = _Translation(own, example, rule)

    @property
    def layout(self) -> Layout:
        """Returns the type and shape of each shared tensor, sorted by shared name."""
        return {name: Tensor(each.dtype.str, list(each.shape)) for name, each in sorted(self._by_shared_name.items())}

    def blanks(self) -> dict[str, Any]:
        """Returns zeros for each shared parameter, by the site's own names, for a rank that awaits a broadcast."""
        return dict(
            self.to_local(name, np.zeros(each.shape, each.dtype)) for name, each in self._by_shared_name.items()
        )

    def to_shared(self, name: str, weights: dict[str, Any], dtype: str) -> Any:
        """Returns the values of one shared tensor as a flat array, in the federation's axis order and type."""
        each = self._by_shared_name[name]
        transposed = np.asarray(weights[each.own_name]).transpose(each.axes)
        if transposed.shape != each.turned_shape:
            raise ValueError(f"{each.own_name} has another shape than when the site joined.")
        return np.ascontiguousarray(transposed, dtype).reshape(-1)

    def to_local(self, name: str, values: Any) -> tuple[str, Any]:
        """Converts a shared tensor's values to the site's shape and type. Returns the site's name and the array."""
        each = self._by_shared_name[name]
        restored = values.reshape(each.turned_shape).transpose(np.argsort(each.axes))
        return each.own_name, restored.astype(each.dtype, order="C", copy=False)
