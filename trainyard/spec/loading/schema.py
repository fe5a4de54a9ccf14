"""The JSON Schema of a stack file, for editors. It knows keys and types; `check` knows all the rules."""

import json
from typing import Any

from trainyard.spec.loading.sections import PREFIX, TOP_KEYS
from trainyard.spec.loading.stack import StackFile

_PLACEHOLDER = {"type": "string", "pattern": r"^\$\{matrix\.[^}]+\}$"}


def schema_text() -> str:
    """Returns the JSON Schema of a stack file, as text."""
    model = StackFile.model_json_schema()
    definitions = model["$defs"]
    for name in ("RunSpec", "Role", "Elastic", "Nccl", "Rdma"):
        definitions[name]["properties"] = {
            key: _or_placeholder(each) for key, each in definitions[name]["properties"].items()
        }
    for key in ("addons", "firewall", "monitoring"):
        definitions["Cluster"]["properties"][key]["anyOf"].append({"type": "boolean"})
    sections = {key: _or_empty(each) for key, each in model["properties"].items()}
    config = {
        "type": "object",
        "properties": {f"{prefix}{key}": each for prefix in (PREFIX, "") for key, each in sections.items()},
        "patternProperties": {f"^(?!{PREFIX})[^:]+:": {"description": "A setting of another Pulumi package."}},
        "additionalProperties": False,
    }
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "A trainyard stack file",
        "type": "object",
        "required": ["config"],
        "properties": {key: {} for key in TOP_KEYS} | {"config": config},
        "additionalProperties": False,
        "$defs": definitions,
    }
    return json.dumps(_without_titles(schema) | {"title": schema["title"]}, indent=1) + "\n"


def _or_placeholder(field: dict[str, Any]) -> dict[str, Any]:
    notes = {key: field.pop(key) for key in ("description", "default") if key in field}
    return notes | {"anyOf": [*field.get("anyOf", [field]), _PLACEHOLDER]}


def _or_empty(section: dict[str, Any]) -> dict[str, Any]:
    """Also allows null, since a section or one of its entries may be a key with no value."""
    if "additionalProperties" in section:
        section["additionalProperties"] = {"anyOf": [section["additionalProperties"], {"type": "null"}]}
    return {"anyOf": [section, {"type": "null"}]}


def _without_titles(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_titles(item) for item in value]
    if isinstance(value, dict):
        return {key: _without_titles(item) for key, item in value.items() if key != "title"}
    return value
