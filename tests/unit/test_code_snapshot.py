import io
import os
import tarfile
from pathlib import Path

import pytest

from trainyard.errors import TrainyardError
from trainyard.spec.code import code_digest, snapshot


def folder_with(top: Path, files: dict[str, str]) -> Path:
    for name, text in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(text)
    return top


def members(folder: Path) -> dict[str, tarfile.TarInfo]:
    with tarfile.open(fileobj=io.BytesIO(snapshot(folder).packed)) as archive:
        return {each.name: each for each in archive}


def test_it_honours_gitignore_above_and_below(tmp_path: Path) -> None:
    files = {".git/HEAD": "", ".gitignore": "*.pt\n", "code/sub/.gitignore": "!keep.pt\ndata/\n"}
    names = ["a.py", "a.pt", "sub/keep.pt", "sub/data/x", ".trainyard/passphrase"]
    folder_with(tmp_path, files | {f"code/{name}": "" for name in names})
    assert list(members(tmp_path / "code")) == ["a.py", "sub/.gitignore", "sub/keep.pt"]


def test_a_folder_that_is_itself_ignored_is_still_shipped(tmp_path: Path) -> None:
    folder_with(tmp_path, {".git/HEAD": "", ".gitignore": ".venv/\n", ".venv/job/a.py": ""})
    assert list(members(tmp_path / ".venv/job")) == ["a.py"]


def test_a_link_carries_nothing_from_outside(tmp_path: Path) -> None:
    folder_with(tmp_path, {"outside": "private", "code/a.py": ""})
    (tmp_path / "code/link").symlink_to("../outside")
    assert members(tmp_path / "code")["link"].issym()


def test_the_digest_follows_content_and_not_place_or_time(tmp_path: Path) -> None:
    one, same, other = (folder_with(tmp_path / name, {"a.py": text}) for name, text in zip("abc", "xxy", strict=True))
    os.utime(same / "a.py", (1, 1))
    assert snapshot(one).digest == snapshot(same).digest != snapshot(other).digest


def test_digests_are_those_that_users_clusters_hold(tmp_path: Path) -> None:
    folder_with(tmp_path, {"a.py": "x", "b/" + "c" * 120: "y" * 20_000})
    assert code_digest(tmp_path) == snapshot(tmp_path).digest == "0b97820a1126"


def test_too_much_code_names_the_largest_file(tmp_path: Path) -> None:
    os.truncate(folder_with(tmp_path, {"a.py": "x", "weights.bin": ""}) / "weights.bin", 200 * 2**20)
    with pytest.raises(TrainyardError, match=r"200 MiB.*weights\.bin"):
        snapshot(tmp_path)
