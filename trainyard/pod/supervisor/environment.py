"""The variables and the shell that the run's command gets."""

import json
import os
import re
import shutil
from pathlib import Path

from trainyard.pod.api import STORE_VARIABLE, TRY_VARIABLE, Try

_SAVED = b"TRAINYARD_SAVED_"
_REFERENCE = re.compile(r"\$(\$)|\$\{(\w+)\}")


class SettingsError(Exception):
    """Means that the run's declaration cannot work in this pod."""


def restore_environment() -> None:
    """Undoes what the supervisor's executable and Python's startup did to variables like LD_PRELOAD and LC_CTYPE."""
    entries = (entry.partition(b"=") for entry in Path("/proc/self/environ").read_bytes().split(b"\0"))
    original = {name.removeprefix(_SAVED): value for name, _, value in entries if name}
    os.environb.clear()
    os.environb.update(original)


def try_facts() -> Try:
    """Returns what the controller has said about this try."""
    facts: Try = json.loads(os.environ.get(TRY_VARIABLE, "{}"))
    return facts


def keeps_on_volume() -> bool:
    """Returns whether the controller has put the kept files on a volume, and not in its store."""
    return bool(try_facts()) and STORE_VARIABLE not in os.environ


def folder_name() -> str:
    """Returns the name that the attempt's folders have on their volume."""
    return try_facts().get("folders", [os.environ.get("TRAINYARD_ATTEMPT", "")])[-1]


def best_shell() -> str:
    """Returns the path of bash if the image has it, or else /bin/sh."""
    return shutil.which("bash") or shutil.which("bash", path=os.defpath) or "/bin/sh"


def set_variables(templates: dict[str, str]) -> None:
    """Sets each variable, expanding `${NAME}`. Substituted text is not expanded again, so secrets stay intact."""
    for name, template in templates.items():
        if name not in os.environ:  # an empty entry in a search path would mean the working folder
            template = template.replace(f":${{{name}}}", "").replace(f"${{{name}}}:", "").replace(f"${{{name}}}", "")
        try:
            os.environ[name] = _REFERENCE.sub(lambda found: found[1] or os.environ[found[2]], template)
        except KeyError as error:
            missing = error.args[0]
            raise SettingsError(
                f"`env` gives {name} the value of ${missing}, which is not set. For that text, write $${missing}."
            ) from None
