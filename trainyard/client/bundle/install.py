#!/usr/bin/env python3
"""install FOLDER: makes or upgrades a project from the bundle that this file lies in. It needs only Python."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import venv
from pathlib import Path
from typing import Any

Entry = dict[str, Any]
_OWN, _STACK_FILE = ".trainyard/bundle", "stacks/Pulumi.*.yaml"
_SALT = re.compile(rb"(?m)^encryptionsalt:.*\n")


def sha256_of(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def locate(files: dict[str, Entry], stores: list[Path]) -> dict[str, Path]:
    """Returns an intact copy of each file, by its hash. Exits if one is missing, altered or outside the project."""
    found, problems = dict[str, Path](), []
    for place, entry in files.items():
        if Path(place).is_absolute() or ".." in Path(place).parts:
            problems.append(f"{place} lies outside the project")
        elif (sha256 := entry.get("sha256")) and sha256 not in found:
            copies = [store / sha256 for store in stores if (store / sha256).is_file()]
            if intact := next((each for each in copies if sha256_of(each) == sha256), None):
                found[sha256] = intact
            else:
                problems.append(f"{place} is {'altered' if copies else 'missing'} (blobs/{sha256})")
    if problems:
        advice = "Nothing was changed. Copy the bundle again. One made with --since needs the earlier one installed."
        sys.exit("\n".join([*problems[:20], *([f"and {len(problems) - 20} more"] if problems[20:] else []), advice]))
    return found


def holds(file: Path, entry: Entry, store: Path) -> bool:
    """Returns whether the file has the contents, or the link target, that the entry describes."""
    if file.is_symlink():
        return bool(str(file.readlink()) == entry.get("link"))
    if not (file.is_file() and "sha256" in entry):
        return False
    contents: list[bytes] = [file.read_bytes(), (store / entry["sha256"]).read_bytes()]
    if file.match(_STACK_FILE):  # Pulumi adds a salt and moves spaces, and that is no edit
        return len({b"".join(_SALT.sub(b"", each).split()) for each in contents}) == 1
    return contents[0] == contents[1]


def put_keeping_salt(file: Path, entry: Entry, store: Path) -> None:
    """Writes the entry to `file`. A stack file keeps its `encryptionsalt`, unless the new one brings its own."""
    salt = file.match(_STACK_FILE) and file.is_file() and _SALT.search(file.read_bytes())
    put(file, entry, store, may_share=False)
    if salt and not _SALT.search(text := file.read_bytes()):
        file.write_bytes(text.rstrip(b"\n") + b"\n" + salt[0])


def put(file: Path, entry: Entry, store: Path, may_share: bool) -> None:
    """Writes the entry to `file`. With `may_share`, a file that is not executable is a hard link into the store."""
    file.parent.mkdir(parents=True, exist_ok=True)
    file.unlink(missing_ok=True)
    if "link" in entry:
        file.symlink_to(entry["link"])
    elif may_share and not entry["executable"]:
        file.hardlink_to(store / entry["sha256"])
    else:
        shutil.copyfile(store / entry["sha256"], file)
        file.chmod(0o755 if entry["executable"] else 0o644)


def lay_out(project: Path, files: dict[str, Entry], earlier: dict[str, Entry]) -> None:
    """Writes the bundle's files into the project, and deletes those it has dropped. Edited files are kept."""
    store = project / _OWN / "blobs"
    for name in ("wheels", "packages"):
        shutil.rmtree(project / _OWN / name, ignore_errors=True)
    for place, entry in files.items():
        file, before = project / place, earlier.get(place, {})
        if place.startswith(_OWN):
            put(file, entry, store, may_share=True)
        elif not os.path.lexists(file) or holds(file, before, store):
            put_keeping_salt(file, entry, store)
        elif entry != before and not holds(file, entry, store):
            put(file.with_name(f"{file.name}.new"), entry, store, may_share=False)
            print(f"{place} was edited here, and is kept. The bundle's is {place}.new: merge it before `pulumi up`.")
    for place in earlier.keys() - files.keys():
        if not place.startswith(_OWN) and holds(project / place, earlier[place], store):
            (project / place).unlink()
    for folder in (each.parent for each in list(project.glob(f"{_OWN}/packages/*/Packages"))):
        with tarfile.open(f"{folder}.tar", "w", dereference=True) as archive:
            archive.add(folder, ".")


def set_up(project: Path) -> None:
    """Creates the virtual environment and runs `trainyard setup`.

    Debian has no pip until python3-venv is installed, so pip runs from the bundle's own wheel.
    """
    venv.create(project / ".venv", symlinks=True)
    wheels, programs = sorted(project.glob(f"{_OWN}/wheels/*.whl")), project / ".venv/bin"
    pip = next(each for each in wheels if each.name.startswith("pip-")) / "pip"
    options = ["--quiet", "--no-index", "--no-deps", "--force-reinstall", "--disable-pip-version-check"]
    own = os.environ | {"TRAINYARD_CACHE": str(project / _OWN / "cache")}
    for words in (
        [programs / "python", pip, "--isolated", "install", *options, *wheels],
        [programs / "trainyard", "setup"],
    ):
        if subprocess.run(list(map(str, words)), cwd=project, env=own, check=False).returncode:
            sys.exit("The project is not ready. Mend that, and run this again.")


def main() -> None:
    if len(sys.argv) != 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    bundle, project = Path(__file__).resolve().parent, Path(sys.argv[1]).resolve()
    manifest, record = json.loads((bundle / "bundle.json").read_text()), project / _OWN / "bundle.json"
    if (own := "{}.{}".format(*sys.version_info)) != manifest["python"]:
        sys.exit(f"The bundle is for Python {manifest['python']}. Run this with that, or bundle with --python {own}.")
    earlier = json.loads(record.read_text()) if record.exists() else {"stack": manifest["stack"], "files": {}}
    if earlier["stack"] != manifest["stack"]:
        sys.exit(f"{project} holds the bundle of the stack {earlier['stack']}. Choose another folder.")
    found = locate(manifest["files"], [store := project / _OWN / "blobs", bundle / "blobs"])
    print(f"All {len(manifest['files'])} files are sound.")
    (project / ".trainyard").mkdir(mode=0o700, parents=True, exist_ok=True)
    store.mkdir(parents=True, exist_ok=True)
    for sha256, copy in found.items():
        if copy.parent != store:
            shutil.copyfile(copy, store / sha256)
    lay_out(project, manifest["files"], earlier["files"])
    shutil.copyfile(bundle / "bundle.json", record)
    set_up(project)
    print(
        f"Next, in {project}:\n  . .venv/bin/activate\n  pulumi stack select --create {manifest['stack']}\n  pulumi up"
    )


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        sys.exit(f"{error.filename}: {error.strerror}.")
    except json.JSONDecodeError as error:
        sys.exit(f"bundle.json is altered: {error}.")
