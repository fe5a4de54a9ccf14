"""Reads the runtimes in a host's containerd configuration, so that those that others added are kept."""

import json
import re
import tomllib
from collections.abc import Iterator
from typing import Any

_PLUGINS = ("io.containerd.grpc.v1.cri", "io.containerd.cri.v1.runtime")  # in versions 2 and 3


def runtime_settings(config: str) -> dict[str, list[str]]:
    """Returns each runtime's lines of TOML, for the table `containerd` of the runtime plugin."""
    try:
        plugins = tomllib.loads(config).get("plugins", {})
    except tomllib.TOMLDecodeError:  # containerd cannot have run any of them either
        return {}
    tables = (plugins.get(name, {}).get("containerd", {}).get("runtimes", {}) for name in _PLUGINS)
    return {name: list(_lines(["runtimes", name], each)) for table in tables for name, each in table.items()}


def _lines(path: list[str], value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _lines([*path, key], item)
    else:
        keys = (key if re.fullmatch(r"[-\w]+", key, re.ASCII) else json.dumps(key) for key in path)
        yield f"{'.'.join(keys)} = {json.dumps(value, ensure_ascii=False)}"
