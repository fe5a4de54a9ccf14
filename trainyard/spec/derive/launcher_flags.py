"""Reads how many machines and ranks a launcher such as torchrun asks for, from its flags or its config file."""

import re
from collections.abc import Callable
from typing import NamedTuple

import yaml

from trainyard.spec.derive.programs import Step

ReadFile = Callable[[str], str | None]


class Size(NamedTuple):
    source: str
    machines: int | None = None
    ranks_each: int | None = None
    ranks_in_all: int | None = None

    def fits(self, pods: int, ranks: int, size: int) -> bool:
        """Returns whether this size agrees with a run of `pods` pods, `ranks` ranks in each, and `size` in all.

        Settings for one machine agree if they give the ranks of one pod, or those of the whole run.
        """
        is_one_machine = self.machines in (None, 1)
        each = (None, ranks, size if is_one_machine else None)
        in_all = (None, size, ranks if is_one_machine else None)
        return self.machines in (None, 1, pods) and self.ranks_each in each and self.ranks_in_all in in_all


def asked_size(step: Step, read: ReadFile) -> Size:
    """Returns the size that a launcher step asks for. Its flags override its config file, which `read` reads."""
    flags = _flags(step)
    config = _config(flags.get("config_file") or flags.get("accelerate_config"), read)
    given = config | flags

    def number(*names: str) -> int | None:
        return next((int(text) for name in names if (text := str(given.get(name))).isdecimal()), None)

    def named(*names: str) -> str:
        texts = [f"`--{name} {flags[name]}`" for name in names if flags.get(name)]
        file = flags.get("config_file") or flags.get("accelerate_config")
        texts += [f"`{name}: {config[name]}` in {file}" for name in names if name in config and name not in flags]
        return " with ".join(texts)

    source = named("nnodes", "num_nodes", "num_machines", "nproc_per_node", "num_gpus", "num_processes", "include")
    hosts = [host.partition(":")[2] for host in (flags.get("include") or "").split("@") if ":" in host]
    return Size(
        source,
        number("nnodes", "num_nodes", "num_machines") or len(hosts) or None,
        number("nproc_per_node", "num_gpus", "num_accelerators") or next((each.count(",") + 1 for each in hosts), None),
        number("num_processes"),
    )


def _flags(step: Step) -> dict[str, str | None]:
    """Returns the launcher's own flags, which end where its script begins. TRL mixes them with the script's."""
    flags: dict[str, str | None] = {}
    words = step.words[3 if step.interpreter else 1 :]
    for index, word in enumerate(words):
        before = words[index - 1].text if index else ""
        if found := re.fullmatch(r"--([-\w]+)(=.*)?", word.text if word.value is None else word.value, re.DOTALL):
            value = found[2][1:] if found[2] else next((each.value for each in words[index + 1 : index + 2]), None)
            flags[found[1].replace("-", "_")] = value
        elif word.text.strip("'\"").endswith(".py") or before in ("-m", "--module", "--no_python", "--no-python"):
            break
    return flags


def _config(file: str | None, read: ReadFile) -> dict[str, object]:
    try:
        found = yaml.safe_load((file and read(file)) or "")
    except (yaml.YAMLError, RecursionError):  # Accelerate will say what is wrong with it
        return {}
    keys = ("num_machines", "num_processes")
    return {key: found[key] for key in keys if type(found.get(key)) is int} if isinstance(found, dict) else {}
