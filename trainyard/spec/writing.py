"""Writes a stack file, whose every value is read back as it was given."""

from typing import Any

import yaml

from trainyard.spec.scalars import UnstableTextError, read_plain


class OneLine(dict[str, Any]):
    """A mapping that is written in braces."""


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def represent_str(self, data: str) -> yaml.ScalarNode:
        try:
            is_plain = read_plain(data, spelling_matters=False) == data
        except UnstableTextError:
            is_plain = False
        has_odd_breaks = set(data) & set("\x85\u2028\u2029")
        style = '"' if has_odd_breaks or not is_plain else "|" if "\n" in data else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)
_Dumper.add_representer(OneLine, lambda dumper, data: dumper.represent_mapping("tag:yaml.org,2002:map", data, True))


def stack_text(config: dict[str, Any]) -> str:
    return yaml.dump({"config": config}, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**20)
