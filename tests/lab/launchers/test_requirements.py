"""Each kind of `requirements`, built into an image and used in a pod that has no index."""

import functools
import subprocess
import sys
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

BUILD = '[build-system]\nrequires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"\n'
EXTENSION = """#include <Python.h>
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "fast", "compiled"};
PyMODINIT_FUNC PyInit_fast(void) { return PyModule_Create(&module); }
"""
SETUP = """from setuptools import Extension, setup
setup(name="mine", packages=["mine"], package_dir={"": "src"}, ext_modules=[Extension("mine.fast", ["fast.c"])])
"""


def write_all(me, folder, files):
    for name, text in files.items():
        me.write(f"{folder}/{name}", text)


def resolved(me, name):
    return (me.fetched(name, "resolved-requirements.txt") / "resolved-requirements.txt").read_text()


@pytest.fixture
def repository(tmp_path):
    """The URL and the commit of a package in git, served on loopback."""
    (tmp_path / "pyproject.toml").write_text(f'[project]\nname = "theirs"\nversion = "2"\n{BUILD}')
    (tmp_path / "theirs.py").write_text("WORD = 'cloned'")
    git = "git init -q && git add . && git -c user.name=test -c user.email=test@example.invalid commit -qm first"
    commit = subprocess.check_output(f"{git} && git update-server-info && git rev-parse HEAD", shell=True, cwd=tmp_path)
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/.git", commit.decode().strip()
        server.shutdown()


def test_git_local_and_editable_entries_and_an_edit_builds_no_image(me, repository):
    url, commit = repository
    show = "import mine, mine.fast, near, six, theirs\n"
    show += (
        "print('trainyard-result', f'seen={mine.WORD}-{mine.fast.__doc__}-{near.WORD}-{theirs.WORD}-{six.__version__}')"
    )
    files = {"setup.py": SETUP, "fast.c": EXTENSION, "src/mine/__init__.py": "WORD = 'first'", "show.py": show}
    files |= {"requirements/all.txt": f"-r base.txt\n-e .\n../near\ntheirs @ git+{url}\n"}
    write_all(
        me, "package", files | {"requirements/base.txt": "-c pins.txt\nsix", "requirements/pins.txt": "six==1.16.0"}
    )
    write_all(
        me, "near", {"pyproject.toml": f'[project]\nname = "near"\nversion = "1"\n{BUILD}', "near.py": "WORD = 'local'"}
    )
    run = {
        "image": "pytorch",
        "code": "package",
        "requirements": "package/requirements/all.txt",
        "command": "python show.py",
    }
    assert me.train("entries", run)["results"] == {"seen": "first-compiled-local-cloned-1.16.0"}
    assert f"theirs @ git+{url}@{commit}" in resolved(me, "entries")

    me.write("package/src/mine/__init__.py", "WORD = 'edited'")
    assert "building" not in me.run("trainyard", "rerun", "entries")
    assert me.reaches("entries", "Succeeded")["results"]["seen"].startswith("edited-compiled")


def test_a_uv_lock_holds_its_versions_and_uv_run_needs_no_index(me, tmp_path):
    project = '[project]\nname = "locked"\nversion = "1"\nrequires-python = ">=3.11"\ndependencies = ["six>=1.15"]\n'
    write_all(
        me,
        "locked",
        {"pyproject.toml": project, "show.py": "import six; print('trainyard-result six=' + six.__version__)"},
    )
    uv = "uv==0.14.0"  # newer than the one that reads the lock in the image
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", f"--target={tmp_path}", uv], check=True, timeout=600)
    lock = [tmp_path / "bin/uv", "lock", "--system-certs", "--resolution=lowest", f"--python={sys.executable}"]
    subprocess.run(lock, cwd=me.root / "locked", check=True, timeout=300)
    run = {"image": "python-3.11", "code": "locked", "requirements": "locked/uv.lock", "command": "uv run show.py"}
    assert me.train("locked", run)["results"] == {"six": "1.15.0"}


def test_a_pyproject_with_a_package_in_an_image_that_runs_as_no_root(me):
    me.write(
        "images/mine/Containerfile",
        "ARG BASE=python-3.11\nFROM ${BASE}\nRUN install -d -o 1234 /me\nENV HOME=/me\nUSER 1234\n",
    )
    project = f'[project]\nname = "tool"\nversion = "1"\ndependencies = ["six==1.16.0"]\n{BUILD}'
    write_all(
        me, "tool", {"pyproject.toml": project, "src/tool/__init__.py": "import six; print('trainyard-result ok=1')"}
    )
    run = {
        "image": "mine",
        "code": "tool",
        "requirements": "tool/pyproject.toml",
        "command": ["python", "-c", "import tool"],
    }
    assert me.train("tool", run)["results"] == {"ok": 1}
    assert "six==1.16.0" in resolved(me, "tool")


def test_a_conda_environment_with_a_part_for_pip(me):
    me.write(
        "environment.yml", "name: x\nchannels: [conda-forge]\ndependencies:\n- python=3.12\n- pip: [six==1.16.0]\n"
    )
    show = "import six, sys; print(f'trainyard-result python=3-{sys.version_info.minor} six={six.__version__}')"
    run = {"image": "debian", "requirements": "environment.yml", "command": ["python", "-c", show]}
    assert me.train("conda", run)["results"] == {"python": "3-12", "six": "1.16.0"}
    assert "# conda: python-3.12." in resolved(me, "conda")
