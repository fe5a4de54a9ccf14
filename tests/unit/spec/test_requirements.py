"""Each kind of `requirements`, as the image's build gets it. The scenario `launchers` installs them."""

import json

import pytest

from tests.unit.spec.test_code_snapshot import folder_with
from trainyard.client.build.run_images import image_sources, run_image
from trainyard.spec.loading.problems import StackError

PACKAGE = '[project]\nname = "a"\n[build-system]\nrequires = []'


def stack_with(load, root, requirements, files):
    folder_with(root, {"code/fit.py": ""} | files)
    run = {"image": "pytorch", "command": "x", "code": "code", "requirements": requirements}
    return load(f"trainyard:runs: {json.dumps({'a': run})}")


def needs(load, root, requirements, files):
    stack = stack_with(load, root, requirements, files)
    return stack.runs["a"].needs(stack.project)


@pytest.mark.parametrize(
    "line",
    [
        "numpy>=1.2,<2 ; python_version < '4'  # a note",
        "trl[peft]==1.20.0 \\",
        "    --hash=sha256:00",
        "git+https://example.invalid/a.git@v1#egg=a",
        "-e git+https://example.invalid/a.git#egg=a",
        "a @ https://example.invalid/a-1-py3-none-any.whl",
        "a[b] @ git+ssh://git@example.invalid/a.git",
        "--extra-index-url https://example.invalid/simple",
        "-f https://example.invalid/wheels.html",
        "--no-binary :all:",
    ],
)
def test_a_line_that_names_no_file_goes_to_pip_as_it_is(load, root, line):
    found = needs(load, root, "r.txt", {"r.txt": line})
    assert (found.text, found.extras_json) == (f"{line}\n", "")


@pytest.mark.parametrize(
    ("given", "pip"),
    [
        (["-e .[train]"], "-e file:///trainyard/code[train]"),
        (["."], "file:///trainyard/local/0/code"),
        (["-e ./elsewhere"], "file:///trainyard/local/0/elsewhere"),
        (["my wheels/a-1-py3-none-any.whl"], "file:///trainyard/local/0/a-1-py3-none-any.whl"),
        (["--find-links=./my wheels"], "--find-links=file:///trainyard/local/0/my%20wheels"),
        (["a @ file:elsewhere ; os_name == 'posix'"], "a @ file:///trainyard/local/0/elsewhere ; os_name == 'posix'"),
        ("code/pyproject.toml", "-e file:///trainyard/code"),
        ("code/requirements/dev.txt", "-e file:///trainyard/code"),
        ("plain/pyproject.toml", "numpy"),
        ("v@2 [old]/pyproject.toml", "file:///trainyard/local/0/v%402%20%5Bold%5D"),
        ("environment.yml", "-e file:///trainyard/code"),
    ],
)
def test_local_entries_get_a_place_in_the_build(load, root, given, pip):
    files = {"code/pyproject.toml": PACKAGE, "elsewhere/setup.py": "", "my wheels/a-1-py3-none-any.whl": ""}
    files |= {"code/requirements/dev.txt": "-r base.txt", "code/requirements/base.txt": "-e .  # ours"}
    files |= {"plain/pyproject.toml": '[project]\ndependencies = ["numpy"]', "v@2 [old]/pyproject.toml": PACKAGE}
    files |= {"environment.yml": "dependencies: [python=3.11, {pip: [-e code]}]"}
    assert [" ".join(line.split()) for line in needs(load, root, given, files).pip] == [pip]


def test_an_image_is_built_anew_only_for_what_goes_into_it(load, root):
    def key(entry, **files):
        stack = stack_with(
            load, root, [entry], {f"code/{name.replace('_', '.')}": text for name, text in files.items()}
        )
        return run_image(stack.project, *image_sources(stack.runs["a"], stack.project)).key

    editable, copied = key("-e .", setup_py="1"), key(".")
    assert (key("-e .", other_py="2"), key(".") != copied) == (editable, True)
    assert len({editable, key("-e .", fast_c="1"), key("-e .", setup_py="2")}) == 3


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("pyproject.toml", "[project", "cannot be read"),
        ("pyproject.toml", "[tool.ruff]", "has no `dependencies`"),
        ("pyproject.toml", '[tool.uv.sources]\na = {git = "x"}', "Name its uv.lock instead"),
        ("uv.lock", "version = 1", "needs its pyproject.toml"),
        ("environment.yml", "name: x", "no conda environment"),
        ("poetry.lock", "", "Name pyproject.toml"),
        ("r.txt", "-r r.txt", "include each other"),
        ("r.txt", "-c gone.txt", "gone.txt cannot be read"),
        ("r.txt", "git+https://me:secret@example.invalid/a.git", "holds a password"),
    ],
)
def test_a_file_that_cannot_be_installed_is_refused_before_any_build(load, root, name, text, message):
    with pytest.raises(StackError, match=message):
        needs(load, root, name, {name: text})
