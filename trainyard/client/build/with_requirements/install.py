"""Runs in the build of an image with `requirements`, on that image's Python, which may be 3.6."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

_UV = "uv==0.13.15"
_HERE = Path(__file__).parent
_PIP = [sys.executable, "-m", "pip"]


def _printed(*words: str) -> "list[str]":
    return subprocess.check_output(words).decode().splitlines()


def _install() -> None:
    files = [_HERE / "requirements.txt"]
    project = (_HERE / "uv-project").read_text("utf-8")
    if project:
        os.chdir(project)  # the paths in the export start here
        if not shutil.which("uv"):
            subprocess.check_call([*_PIP, "install", _UV])
        uv = ["uv"] if shutil.which("uv") else [sys.executable, "-m", "uv"]
        files.append(_HERE / "exported.txt")
        _printed(*uv, "export", "--frozen", "--offline", "--no-cache", "--no-hashes", f"--output-file={files[-1]}")
    options = [f"--requirement={file}" for file in files]
    subprocess.check_call([*_PIP, "install", *options, f"--constraint={_HERE / 'constraints.txt'}"])


def _resolved() -> "list[str]":
    """`freeze` knows the commit of a package from git, but gives no version for one from conda."""
    from_git = {line.split()[0].lower(): line for line in _printed(*_PIP, "freeze") if " @ git+" in line}
    lines = [from_git.get(line.partition("==")[0].lower(), line) for line in _printed(*_PIP, "list", "--format=freeze")]
    return lines + [f"# conda: {file.stem}" for file in sorted(Path(sys.prefix).glob("conda-meta/*.json"))]


def main() -> None:
    code, notes = _HERE / "code", _HERE / "notes"
    shipped = set(code.rglob("*"))
    # No `.git` comes along, from which such a package would take its version.
    if any("setuptools" in text and "scm" in text for text in map(_read, _HERE.rglob("pyproject.toml"))):
        os.environ.setdefault("SETUPTOOLS_SCM_PRETEND_VERSION", "0.0.0")
    _install()
    (notes / "resolved-requirements.txt").write_text("\n".join([*_resolved(), ""]), "utf-8")
    # An editable package keeps what it has compiled beside its source, which the run's own code will hide.
    for file in set(code.rglob("*")) - shipped:
        name = file.relative_to(code)
        if file.is_file() and not any(part in ("build", "__pycache__") or ".egg-info" in part for part in name.parts):
            (notes / "built" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, notes / "built" / name)


def _read(file: Path) -> str:
    return file.read_text("utf-8", "replace")


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as error:  # it has said why
        sys.exit(error.returncode)
