"""The files of a project that one stack reads."""

import os
import re
from pathlib import Path

from trainyard.client.addons.ascend_plugin import files_of
from trainyard.client.system.files import files_in
from trainyard.common.errors import TrainyardError
from trainyard.spec.loading.program_entries import ProgramEntries
from trainyard.spec.loading.sections import Sections
from trainyard.spec.loading.stack import Stack
from trainyard.spec.project import SHIPPED
from trainyard.spec.project_id import ID_FILE

_ENTRY_FILES = ("Pulumi.yaml", "ansible.cfg", "site.yml", ".gitignore", ID_FILE)
_OWN_FOLDERS = ("playbooks", "images", "jobs")
_SECRET = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY-----\s+\w|trainyard-invitation-\d\.\w")


def project_files(stack: Stack, scratch: Path) -> dict[str, Path]:
    """Returns the files that the stack reads, by their paths in the project. Raises if one holds a secret."""
    root, file, proxy = stack.project.root, stack.project.stack_file(stack.name), stack.platform.cluster.proxy
    named = [*_ENTRY_FILES, *(() if root == SHIPPED else _OWN_FOLDERS), *([proxy.ca] if proxy and proxy.ca else [])]
    files = [each for name in named for each in files_in(root / Path(name).expanduser())]
    files += [*root.glob("*.py"), *root.glob("stacks/**/*.py")]
    files += [each for addon in stack.addons.values() for name in addon.paths for each in files_in(root / name)]
    sections = Sections(file, stack.project, ProgramEntries.saved(stack.project, stack.name))
    files += [*sections.included, *files_of(stack.platform, stack.project).values()]
    shipped = tuple(SHIPPED / name for name in _OWN_FOLDERS)
    for run in stack.runs.values():
        if (
            (folder := run.code_folder)
            and (code := run.code_files())
            and not any(map(folder.resolve().is_relative_to, shipped))
        ):
            files += [folder / name for name in code.files]
        if needs := run.needs(stack.project):
            files += [*needs.local_files(stack.project).values(), *(root / name for name in needs.read)]

    found = {_place_of(each, root): each for each in files}
    if secret := [name for name, each in found.items() if not each.is_symlink() and _SECRET.search(each.read_bytes())]:
        raise TrainyardError(
            f"A bundle holds no secret, and there is a key or an invitation in {', '.join(secret)}. "
            "Move that file, or list it in the .gitignore of its `code`."
        )
    if not file.exists():  # the program declares everything
        return found
    # With no secret, a salt would demand this machine's passphrase, and guard nothing.
    if not stack.secret_paths:
        (copy := scratch / file.name).write_bytes(re.sub(rb"(?m)^encryptionsalt:.*\n", b"", file.read_bytes()))
        return found | {_place_of(file, root): copy}
    return found | {_place_of(file, root): file}


def _place_of(file: Path, root: Path) -> str:
    if not (plain := Path(os.path.normpath(file.absolute()))).is_relative_to(root):
        raise TrainyardError(f"The stack reads {plain}, which is outside the project. Move it into the project.")
    return str(plain.relative_to(root))
