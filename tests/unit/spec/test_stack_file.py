from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.unit.conftest import HOSTS, Load
from trainyard.spec.loading.document import read_document
from trainyard.spec.loading.problems import StackError
from trainyard.spec.loading.stack import load_stack

RUN = "image: a/b, command: [python, x.py]"


def problems(load: Load, config: str) -> list[str]:
    with pytest.raises(StackError) as raised:
        load(config)
    return [str(problem) for problem in raised.value.problems]


def test_every_problem_comes_at_once_with_line_key_and_fix(load: Load) -> None:
    found = problems(
        load,
        """
        trainyard:hosts:
          head: {adress: 192.0.2.1}
        trainyard:runs:
          a:
            job: pytorch_dpp
          b: {image: a/b, command: x, memory: 16, env: {V: 1.30}}
        """,
    )
    assert [each.removeprefix("stacks/Pulumi.test.yaml:").split(": ")[:2] for each in found] == [
        ["3", "trainyard:hosts.head.adress"],
        ["6", "trainyard:runs.a.job"],
        ["7", "trainyard:runs.b.env.V"],
        ["7", "trainyard:runs.b.memory"],
    ]
    for problem, fix in zip(found, ["`address`", "`pytorch_ddp`", '"1.30"', "16Gi"], strict=True):
        assert fix in problem


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        (f"a: {{{RUN}, gpus: 9}}", "no worker has over 8"),
        (f"a: {{{RUN}, gpus: 8, nodes: 3}}", "have room for 2"),
        (f"a: {{{RUN}, nodes: 3, spread: true}}", "2 fit"),
        (f"a: {{{RUN}, output: date}}", "Did you mean `data`"),
        (f"a: {{{RUN}, after: [b]}}, b: {{{RUN}, after: [a]}}", "wait for each other"),
        (f"a: {{{RUN}, after: [c]}}", "there is no run 'c'"),
        (f"a: {{{RUN}}}, a: {{{RUN}}}", "is also on line"),
        (f"My_Run: {{{RUN}}}", "cannot be a name"),
        (f"a: {{{RUN}, code: nowhere}}", "is not a folder"),
        (f"a: {{{RUN}, framework: caffe}}", "is not known"),
        (f"a: {{{RUN}, deadline: 48}}", "is not a duration"),
        (f"a: {{{RUN}, volumes: {{data: /trainyard/code}}}}", "in use in every pod"),
        (f"a: {{{RUN}, env: {{DAY: 2024-01-02}}}}", "time stamp"),
        (f"a: {{{RUN}, spread: True, env: {{ARCH: 8.0}}}}", "env.ARCH: Pulumi would read 8.0"),
        (f"a: {{{RUN}, env: {{A:\u00a0b}}}}", "no-break space"),
        ("a: {image: pytorhc, command: x}", "Did you mean `pytorch`"),
        ("a: {image: {secure: abc}, command: x}", "cannot be a secret"),
        ("a: {image: a/b}", "command: is required"),
        ("a: {job: pytorch_ddp, params: {epoch: 3}}", "Did you mean `epochs`"),
        ("a: {job: pytorch_ddp, params: {epochs: 0}}", "greater than 0"),
    ],
)
def test_a_wrong_run_is_named(load: Load, runs: str, expected: str) -> None:
    (problem,) = problems(load, f"{HOSTS}trainyard:runs: {{{runs}}}")
    assert expected in problem


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (", roles: [control]", "", "no host has the role `control`"),
        ("192.0.2.3", "192.0.2.2", "also the address of gpu1"),
        ("192.0.2.3", "10.244.0.3", "lies in the pod_subnet"),
        ("address: 192.0.2.3, ", "", "is required"),
        ("gpu2", "localhost", "Ansible gives the name"),
        ("master: head", "master: haed", "Did you mean `head`"),
        ("master: head", "master: head, goal: 2", "need as many hosts"),
        ("master: head", 'master: head, path: "/srv/a; rm"', "cannot hold a volume"),
    ],
)
def test_a_wrong_site_is_named(load: Load, old: str, new: str, expected: str) -> None:
    (problem,) = problems(load, HOSTS.replace(old, new))
    assert expected in problem


@pytest.mark.parametrize("text", [None, "", "# nothing\n", "config:\n", "conifg:\n  trainyard:runs: {}\n", "[]"])
def test_a_missing_or_empty_file_never_means_delete_everything(root: Path, text: str | None) -> None:
    file = root / "stacks/Pulumi.test.yaml"
    if text is not None:
        file.write_text(text)
    with pytest.raises(StackError, match=r"cannot be read|missing or empty"):
        load_stack(file)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_people_save_them_mean_what_was_typed(root: Path, encoding: str) -> None:
    text = (
        "config:\r\n  trainyard:runs:\r\n"
        '    a: &base {image: a/b, command: [x, 3, 0.5, "3e-4"], env: {A: yes, B: true, C: 22:22, D: 训练}}\r\n'
        "    b: {<<: *base, nodes: 2}\r\n"
    )
    (file := root / "stacks/Pulumi.test.yaml").write_bytes(text.encode(encoding))
    spec = load_stack(file).runs["b"].spec
    assert (spec.nodes, spec.command) == (2, ["x", "3", "0.5", "3e-4"])
    assert spec.env == {"A": "yes", "B": "true", "C": "22:22", "D": "训练"}


def test_an_alias_bomb_is_refused(load: Load) -> None:
    levels = [f"x:a{level}: &a{level} [{', '.join([f'*a{level - 1}'] * 10)}]" for level in range(1, 10)]
    (problem,) = problems(load, "\n".join(["x:a0: &a0 [x]", *levels]))
    assert "with aliases expanded" in problem


def test_included_runs_join_the_stack_and_a_missing_include_is_an_error(load: Load, root: Path) -> None:
    config = f"trainyard:include: [runs/*.yaml]\ntrainyard:runs: {{a: {{{RUN}, after: [b]}}}}"
    assert any("matches no file" in problem for problem in problems(load, config))
    (root / "runs").mkdir()
    (root / "runs/more.yaml").write_text(f"trainyard:runs:\n  b: {{{RUN}}}\n")
    assert list(load(config).runs) == ["b", "a"]


def test_config_too_large_for_pulumi_is_refused(load: Load) -> None:
    (problem,) = problems(load, f"trainyard:runs: {{a: {{{RUN}, env: {{A: {'x' * 131_000}}}}}}}")
    assert "trainyard:include" in problem


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=300)
@given(st.integers(0, 330), st.integers(0, 12), st.text(alphabet="{}[]:,-&*!|>#'\"\n\t ax1.~", max_size=6))
def test_a_damaged_file_loads_or_gets_a_located_message(load: Load, start: int, cut: int, typed: str) -> None:
    config = f"{HOSTS}trainyard:runs: {{a: {{{RUN}, roles: {{worker: {{cpu: 1}}}}, env: {{A: b}}}}}}"
    try:
        sound = load(config[:start] + typed + config[start + cut :]).name == "test"
    except StackError as error:
        sound = bool(error.problems) and all(problem.line > 0 and problem.message for problem in error.problems)
    assert sound


@pytest.mark.parametrize("between", ["", "\n  # a note\n"])
def test_an_entry_that_was_added_below_the_salt_is_explained(tmp_path, between):
    (file := tmp_path / "Pulumi.a.yaml").write_text(f"config:\nencryptionsalt: v1:a\n{between}    b: {{job: c}}\n")
    with pytest.raises(StackError, match="is indented below `encryptionsalt`"):
        read_document(file)
