import io
import os
import subprocess
import tarfile
from pathlib import Path

import pytest

from trainyard.common.errors import TrainyardError
from trainyard.spec.derive.code import code_digest, snapshot
from trainyard.spec.derive.code_files import select_files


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


def shipped(folder, *named):
    return [str(file) for file in select_files(folder, named).files]


def git(folder, *words):
    subprocess.run(["git", *words], cwd=folder, check=True, capture_output=True, timeout=30)


def test_what_git_tracks_is_shipped_whatever_a_rule_says(tmp_path):
    files = dict.fromkeys(["data/loader.py", "data/big.bin", "conf/small.json", "other.json", ".env", "gone.py"], "")
    folder_with(tmp_path / "code", files | {"../.gitignore": "*.json\ndata/\n"})
    git(tmp_path, "init")
    git(tmp_path / "code", "add", "-f", "data/loader.py", "conf/small.json", ".env", "gone.py")
    (tmp_path / "code/gone.py").unlink()
    assert shipped(tmp_path / "code") == [".env", "conf/small.json", "data/loader.py"]


def test_a_repository_within_the_code_has_its_own_tracked_files_and_excludes(tmp_path):
    folder_with(tmp_path, {".gitignore": "*.json", "theirs/a.json": "", "theirs/notes": "", "theirs/mine.log": ""})
    git(tmp_path / "theirs", "init")
    git(tmp_path / "theirs", "config", "core.excludesFile", str(tmp_path / "global"))
    folder_with(tmp_path, {"theirs/.git/info/exclude": "notes", "global": "*.log"})
    assert shipped(tmp_path) == [".gitignore", "global", "theirs/a.json"]


def test_the_projects_rules_hold_with_no_git(root):
    folder_with(root, {".gitignore": "*.pt\n", "bert/a.py": "", "bert/model.pt": ""})
    assert (shipped(root / "bert"), select_files(root / "bert").left_out()) == (["a.py"], "by ignore rules: model.pt")


PRIVATE = [".env", ".env.prod", ".ssh/id", ".aws/credentials", ".netrc", "key.pem", "ada.access", "sub/hf_token"]
PUBLIC = [".env.example", "credentials.py", "env/__init__.py", "token/words.txt", "tokenizer.json"]


def test_untracked_keys_and_environments_stay_at_home_unless_they_are_named(tmp_path):
    hidden = {"deploy": "-----BEGIN OPENSSH PRIVATE KEY-----", "venv/pyvenv.cfg": "", "e/conda-meta/history": ""}
    folder_with(tmp_path, dict.fromkeys(PRIVATE + PUBLIC, "") | hidden)
    assert shipped(tmp_path) == PUBLIC
    assert select_files(tmp_path).left_out().startswith("as private: .aws, .env, .env.prod, .netrc, .ssh, ada.access")
    assert shipped(tmp_path, ".env", ".ssh", "!token*") == [".env", ".env.example", ".ssh/id", *PUBLIC[1:3]]
    with pytest.raises(TrainyardError, match=r"`ship` names \.evn"):
        shipped(tmp_path, ".evn")


def test_a_stack_file_is_no_code(root):
    folder_with(root, {"a.py": "", "stacks/Pulumi.dev.yaml": "rewritten by Pulumi"})
    assert shipped(root) == ["Pulumi.yaml", "a.py"]
