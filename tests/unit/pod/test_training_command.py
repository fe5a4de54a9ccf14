"""Which command trains, and what is refused because it would not train as it seems to."""

import json
import shlex
import subprocess

import pytest

from trainyard.client.observe.render import objects_of
from trainyard.client.runs.declaration import declarations
from trainyard.client.runs.plan import plan
from trainyard.client.runs.render.commands import command_words, ranked_steps
from trainyard.common.errors import TrainyardError
from trainyard.pod.api import PLAN_VARIABLE, SUPERVISOR
from trainyard.spec import RunSpec
from trainyard.spec.derive.launch import launch_of
from trainyard.spec.loading.problems import StackError


def stack_of(load, root, files=None, **run):
    for name, text in (files or {}).items():
        (file := root / "code" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    own = {"image": "a/b", "nodes": 2, "gpus": 4} | ({"code": "code"} if files else {}) | run
    return load(f"trainyard:runs: {json.dumps({'a': own})}")


def plan_of(stack, role="Master"):
    template = objects_of(stack)[0]["spec"]["pytorchReplicaSpecs"][role]["template"]
    return next(json.loads(e["value"]) for e in template["spec"]["containers"][0]["env"] if e["name"] == PLAN_VARIABLE)


@pytest.mark.parametrize(
    "marked",
    [
        "@python -m demo.fit --rate 3e-4",
        "@python3.11 -u -W ignore -X dev fit.py",
        "SEED=1 @python fit.py",
        "cd x && pip install -e . && @python tools/train_net.py",
        "python -m pip install -q x; python -c 'import x'; @.venv/bin/python fit.py",
        "@python fit.py 2>&1 | tee out.log && echo done",
        "export A=1  # first\n\n@python fit.py \\\n  --tag $(date +%s) --size $(python size.py)\nls",
        "@python fit.py --stop \"<end>\" --sep ';'",
        "uv run --python python3.11 --extra gpu @python fit.py",
        "env A=b nohup timeout 1h conda run -n x @python fit.py",
        "bash install.sh && @./fit.py",
        "for seed in 1 2; do @python fit.py --seed $seed; done",
        "if [ -e last ]; then @python fit.py --resume; else @python fit.py; fi",
        '@"$PYTHON" "$ROOT/fit.py"',
        "@trl sft --model_name_or_path gpt2",
    ],
)
def test_only_the_training_command_is_started_for_each_gpu(marked):
    spec = RunSpec(command=marked.replace("@", ""), gpus=4)
    text = command_words(spec, lambda _: ["@"], ranked_steps(spec))[-1]
    assert launch_of(spec) == "per-gpu"
    assert [part.split()[0].rstrip(";") for part in text.split("@ ")[1:]] == [
        part.split()[0].rstrip(";") for part in marked.split("@")[1:]
    ]
    assert subprocess.run(["bash", "-n", "-c", text], timeout=10).returncode == 0


def test_uv_gets_a_python_to_start_and_a_list_stays_a_list():
    spec = RunSpec(command=["uv", "run", "fit.py", "--r", "a b", ""], gpus=4)
    words = command_words(spec, lambda python: ["@", python], ranked_steps(spec))
    assert words == ["uv", "run", "@", "python", "python", "fit.py", "--r", "a b", ""]


@pytest.mark.parametrize("command", ["python t.py --part $TRAINYARD_SHARD > log-$RANK", ["python", "t.py", "$RANK"]])
def test_a_variable_that_differs_for_each_rank_is_filled_in_by_the_rank(command):
    spec = RunSpec(command=command, gpus=4)
    words = shlex.split(command_words(spec, lambda _: ["@"], ranked_steps(spec))[-1].partition("@")[2])
    assert (words[:2], "RANK" in words[2], words[3:]) == ([SUPERVISOR, "bash"], True, ["$0", "$@"])


@pytest.mark.parametrize(
    "command",
    [
        "torchrun --standalone --nnodes=1 --nproc_per_node=4 --master_port 1234 fit.py --nnodes 9",
        "torchrun --nproc-per-node 8 fit.py",
        "python prepare.py && python -m torch.distributed.run --nnodes $N --nproc_per_node gpu fit.py",
        "accelerate launch --num_processes 8 --num_machines 2 fit.py",
        "accelerate launch --config_file four.yaml fit.py",
        "deepspeed --include localhost:0,1,2,3 fit.py",
        "./train.sh",
        "python -m http.server",
        "sleep 900",
    ],
)
def test_a_launcher_or_another_program_starts_once_in_each_pod(load, root, command):
    stack = stack_of(load, root, {"four.yaml": "num_processes: 4\nnum_machines: 1"}, command=command)
    assert (launch_of(stack.runs["a"].spec), stack.refusals) == ("per-node", [])


@pytest.mark.parametrize(
    ("run", "message"),
    [
        ({"command": "python prepare.py && python fit.py"}, "which command trains: `prepare.py`, `fit.py`. Move"),
        ({"command": "python prepare.py; ./unknown"}, "set `launch`"),
        ({"command": "for n in 0 1; do python fit.py $n & done; wait"}, "set `launch`"),
        ({"command": "python fit.py 'unclosed"}, "set `launch`"),
        ({"command": "bash two.sh"}, "Set `launch`"),
        ({"command": "bash eight.sh && python evaluate.py"}, "calls a script that has a launcher"),
        ({"command": "python fit.py\n  --rate 3e-4"}, "a line that starts with --rate"),
        ({"command": "nohup python fit.py > log &"}, "in the background"),
        ({"command": "torchrun --nproc_per_node=2 fit.py"}, "`--nproc_per_node 2` contradicts the run, which has 8"),
        ({"command": ["torchrun", "--nnodes", "3", "fit.py"]}, "`--nnodes 3` contradicts"),
        ({"command": "torchrun --nnodes=2 --nproc_per_node=8 fit.py"}, "contradicts"),
        ({"command": "cd conf && accelerate launch --config_file a.yaml t.py"}, "`num_processes: 16` in a.yaml"),
        ({"command": "deepspeed --num_gpus=1 fit.py"}, "`--num_gpus 1` contradicts"),
        ({"command": "trl sft --num_processes 3"}, "contradicts"),
        ({"command": "bash eight.sh", "gpus": 2}, "`--nproc_per_node 8` contradicts"),
        ({"command": "CUDA_VISIBLE_DEVICES=4,5,6,7 python fit.py"}, "hides some of the pod's GPUs"),
        ({"command": ["python", "fit.py", "${RATE:-1}"]}, "Write the command as one string"),
        ({"command": "x", "env": {"A": "$B", "B": "$A"}}, "these name each other"),
        ({"command": "x", "env": {"SEED": "$RANK"}}, "differs for each rank"),
        ({"command": "sh -c 'echo ${matrix.v}'", "matrix": {"v": ["a; b"]}}, 'Write "$v" for ${matrix.v}'),
    ],
)
def test_what_would_not_train_as_it_seems_is_not_submitted(load, root, run, message):
    files = {"two.sh": "python a.py\npython b.py", "eight.sh": "torchrun --nproc_per_node=8 fit.py"}
    stack = stack_of(load, root, files | {"conf/a.yaml": "num_processes: 16"}, **run)
    (declared,) = declarations(stack).values()
    with pytest.raises(TrainyardError) as refusal:
        plan(declared, None, None, "test")
    assert message in str(refusal.value)
    assert str(refusal.value).startswith("stacks/Pulumi.test.yaml:2: trainyard:runs.a.")


@pytest.mark.parametrize("run", [{"gpus": 1}, {"launch": "per-gpu"}, {"launch": "per-node"}, {"framework": "batch"}])
def test_two_programs_are_fine_where_there_is_no_choice_to_make(load, root, run):
    assert stack_of(load, root, command="python a.py && python b.py", **run).refusals == []


def test_the_one_program_of_a_shell_script_is_named_to_the_pod(load, root):
    files = {"run.sh": "#!/bin/bash\nbash in/it.sh", "in/it.sh": 'pip install x\npython "$ROOT/fit.py" | tee log'}
    assert plan_of(stack_of(load, root, files, command=["./run.sh"]))["group"]["script"] == "fit.py"
    assert "script" not in plan_of(stack_of(load, root, files, command=["./run.sh"], launch="per-node"))["group"]


def test_roles_with_unequal_gpus_have_their_own_ranks(load, root):
    stack = stack_of(load, root, command=["python", "fit.py"], roles={"master": {"gpus": 1}})
    groups = [plan_of(stack, role)["group"] for role in ("Master", "Worker")]
    assert [(each["ranks"], each["size"]) for each in groups] == [(1, 5), (4, 5)]


VALUES = ["a b", "$(touch MARK)", "it's; touch MARK", '`touch MARK` "\\', "l1\ntouch MARK", "$HOME $$HOME ${v}", "*"]


@pytest.mark.parametrize(
    "command",
    [
        "printf '[%s]' \"${matrix.v}\"",
        "printf '[%s]' '${matrix.v}'",
        "A=${matrix.v} printenv A | head -c -1 | xargs -0 printf '[%s]' # ${matrix.v}",
        ["bash", "-c", "printf '[%s]' \"${matrix.v}\""],
        ["printf", "[%s]", "${matrix.v}"],
        "printf '[%s]' \"$v\"",
    ],
)
def test_a_matrix_value_stays_text(load, root, command):
    stack = stack_of(load, root, command=command, matrix={"v": VALUES}, framework="batch", nodes=1)
    printed = set()
    for job in objects_of(stack):
        container = job["spec"]["template"]["spec"]["containers"][0]
        words = [word.replace("$$", "$") for word in container["command"]]
        env = {each["name"]: each.get("value", "").replace("$$", "$") for each in container["env"]}
        words = ["bash", "-c", *words[2:]] if words[1] == "shell" else words[2:]
        printed.add(subprocess.run(words, env=env, capture_output=True, text=True, timeout=10).stdout)
    assert (printed, (root / "MARK").exists()) == ({f"[{value}]" for value in VALUES}, False)


def test_an_unquoted_matrix_value_may_hold_several_options(load, root):
    stack = stack_of(load, root, command="python fit.py ${matrix.v}", matrix={"v": ["--a 1 --b ;"]})
    assert next(iter(stack.runs.values())).spec.command == "python fit.py --a 1 --b ';'"


def test_a_matrix_that_would_fill_the_memory_is_refused_at_once(load):
    ten, aliases = list(range(10)), ", ".join(f"B{index}: *s" for index in range(200))
    env = f'{{A: &s "{"x" * 6000}${{matrix.a}}", {aliases}}}'
    with pytest.raises(StackError, match="over 64 MiB of declarations"):
        load(f"trainyard:runs: {{r: {{image: a/b, command: x, matrix: {{a: {ten}, b: {ten}, c: {ten}}}, env: {env}}}}}")
