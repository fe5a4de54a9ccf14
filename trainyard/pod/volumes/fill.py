"""Downloads a volume's `source` once, in a pod that mounts the volume. Nothing that the volume holds is replaced."""

import bz2
import gzip
import hashlib
import json
import lzma
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import urllib.parse
import urllib.request
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

_COMPRESSED: dict[str, Callable[[Path], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_TAR_ENDS = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")


def _sha256(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _download(url: str, folder: Path) -> None:
    request = urllib.request.Request(url)
    if authorization := os.environ.get("AUTHORIZATION"):
        request.add_unredirected_header("Authorization", authorization)
    name = Path(urllib.parse.unquote(urllib.parse.urlsplit(url).path)).name or "download"
    with urllib.request.urlopen(request, timeout=120) as answer, (folder / name).open("wb") as out:
        shutil.copyfileobj(answer, out, 2**20)


def _download_objects(url: str, folder: Path) -> None:
    import boto3
    from botocore import UNSIGNED
    from botocore.config import Config

    bucket, _, path = url.removeprefix("s3://").partition("/")
    # With no key, boto3 would ask the host's cloud for one.
    client = boto3.client(
        "s3", config=None if "AWS_ACCESS_KEY_ID" in os.environ else Config(signature_version=UNSIGNED)
    )
    names = {path: Path(path).name}
    if _is_prefix(url):
        pages = client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=path)
        keys = (each["Key"] for page in pages for each in page.get("Contents", []))
        names = {key: key.removeprefix(path).lstrip("/") for key in keys if not key.endswith("/")}
    for key, name in names.items():
        if ".." in name.split("/"):
            sys.exit(f"The object {key!r} would lie outside the folder.")
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (folder / name).open("wb") as out:
            shutil.copyfileobj(client.get_object(Bucket=bucket, Key=key)["Body"], out, 2**20)


def _is_prefix(url: str) -> bool:
    return url.startswith("s3:") and (url.endswith("/") or url.count("/") == 2)


def _check_out(url: str, commit: str, folder: Path) -> None:
    environment = os.environ | {"GIT_TERMINAL_PROMPT": "0"}
    if authorization := os.environ.get("AUTHORIZATION"):
        header = {"KEY_0": "http.extraHeader", "VALUE_0": f"Authorization: {authorization}", "COUNT": "1"}
        environment |= {f"GIT_CONFIG_{name}": value for name, value in header.items()}
    with tempfile.TemporaryDirectory() as repository:

        def git(*words: str, check: bool = True) -> bool:
            command = ["git", f"--git-dir={repository}", f"--work-tree={folder}", *words]
            return subprocess.run(command, env=environment, cwd=repository, check=check).returncode == 0

        git("init", "--quiet", "--initial-branch=main")
        if not git("fetch", "--quiet", "--depth=1", url, commit, check=False):  # not every server allows this
            git("fetch", "--quiet", url, "+refs/*:refs/fetched/*")
        git("checkout", "--quiet", "--force", "--detach", commit)
    uses_lfs = any("filter=lfs" in file.read_text(errors="replace") for file in folder.rglob(".gitattributes"))
    if uses_lfs or (folder / ".gitmodules").exists():
        sys.exit("It uses Git LFS or submodules, which are not fetched. Clone it, and use `trainyard data put`.")


def _unpack(file: Path, folder: Path) -> None:
    if file.name.endswith(_TAR_ENDS):
        with tarfile.open(file) as archive:
            # The filter refuses what would lie outside. Without their own modes, files get the umask's.
            archive.extractall(folder, filter=lambda member, path: _readable_by_all(tarfile.data_filter(member, path)))
    elif file.suffix == ".zip":
        with zipfile.ZipFile(file) as zipped:
            zipped.extractall(folder)
    elif file.suffix in _COMPRESSED:
        with _COMPRESSED[file.suffix](file) as packed, (folder / file.stem).open("wb") as out:
            shutil.copyfileobj(packed, out, 2**20)
    else:
        file.rename(folder / file.name)


def _readable_by_all(member: tarfile.TarInfo) -> tarfile.TarInfo:
    return member.replace(mode=0o755 if member.mode & 0o100 else 0o644) if member.isfile() else member


def _fetch(source: dict[str, Any], work: Path) -> Path:
    """Downloads, checks and unpacks the source, and returns the folder that holds it."""
    shutil.rmtree(work, ignore_errors=True)
    (fetched := work / "fetched").mkdir(parents=True)
    if source["git"]:
        _check_out(source["git"], source["checksum"], fetched)
        return fetched
    (_download_objects if source["url"].startswith("s3:") else _download)(source["url"], fetched)
    sums = {str(file.relative_to(fetched)): _sha256(file) for file in fetched.rglob("*") if file.is_file()}
    listing = "".join(f"{digest}  {name}\n" for name, digest in sorted(sums.items()))
    found = hashlib.sha256(listing.encode()).hexdigest() if _is_prefix(source["url"]) else next(iter(sums.values()))
    if found != source["checksum"]:
        sys.exit(f"What came has the checksum {found}, and not the declared one. It was thrown away.")
    if _is_prefix(source["url"]) or not source["unpack"]:
        return fetched
    (unpacked := work / "unpacked").mkdir()
    _unpack(fetched / next(iter(sums)), unpacked)
    return unpacked


def fill(top: Path, source: dict[str, Any]) -> None:
    """Fetches the source and moves its files into place, unless a marker file shows that this has been done."""
    key = hashlib.sha256(json.dumps([source["checksum"], source["folder"], source["unpack"]]).encode()).hexdigest()[:16]
    done, work, target = (
        top / f".trainyard-filled-{key}",
        top / f".trainyard-filling-{key}",
        top / (source["folder"] or ""),
    )
    if done.exists():
        return print("It was filled before.")
    if not (ready := work / "ready").exists():  # otherwise an earlier pod was ended while moving the files
        try:
            whole = _fetch(source, work)
            if taken := sorted(each.name for each in whole.iterdir() if os.path.lexists(target / each.name)):
                sys.exit(f"The volume has {taken[0]} already. Give the source another `folder`, or remove that.")
        except BaseException:
            shutil.rmtree(work, ignore_errors=True)
            raise
        whole.rename(ready)
    target.mkdir(parents=True, exist_ok=True)
    for each in list(ready.iterdir()):
        each.rename(target / each.name)
    done.touch()
    return shutil.rmtree(work)


if __name__ == "__main__":
    os.umask(0o002 if os.getuid() else 0)
    try:
        fill(Path(sys.argv[1]), json.loads(sys.argv[2]))
    except Exception as error:  # whichever library it is from, its text is the cause
        sys.exit(str(error) or type(error).__name__)
