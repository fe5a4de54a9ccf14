"""A run's `requirements:`, as the text of a requirements file."""

import functools
import re
from pathlib import Path

from trainyard.errors import TrainyardError
from trainyard.spec.project import Project

_NAMES_A_LOCAL_FILE = re.compile(r"\s*(-r|--requirement|-c|--constraint|(-e|--editable)[ =]*[./]|[./]).*")
_HOLDS_A_PASSWORD = re.compile(r"://[^/\s@]+:[^/\s@]+@")


def requirements_text(requirements: str | list[str], project: Project) -> str:
    lines = _lines(project.root / Path(requirements).expanduser()) if isinstance(requirements, str) else requirements
    for line in lines:
        if _HOLDS_A_PASSWORD.search(line):
            raise TrainyardError("a URL in them holds a password. Put that index in this machine's pip settings.")
        if _NAMES_A_LOCAL_FILE.fullmatch(line):
            raise TrainyardError(
                f"`{line.strip()}` names a file, which the build does not have. "
                "List packages only, and install your own code in `setup`."
            )
    return "\n".join([*lines, ""])


@functools.cache
def _lines(file: Path) -> list[str]:
    try:
        content = file.read_bytes()
        # `pip freeze >` writes UTF-16 in PowerShell.
        return content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig").splitlines()
    except OSError as error:
        raise TrainyardError(f"{file} cannot be read: {error.strerror}. For one package, write [NAME].") from None
    except UnicodeDecodeError:
        raise TrainyardError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
