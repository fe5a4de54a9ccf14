"""Code that nobody here wrote: transformers' Trainer across a killed rank, and TRL's own command."""

import json
import subprocess
import sys

import pytest

from tests.lab.launchers.conftest import HUGGING_FACE, names_below, weights_of_one_group
from tests.workspace import eventually
from trainyard.client.build.recipe import cache_folder

MODEL = "distilbert/distilgpt2"
FETCH = f"""import sys, huggingface_hub
huggingface_hub.snapshot_download({MODEL!r}, local_dir=sys.argv[1], allow_patterns=["*.json", "*.txt", "*.safetensors"],
                                  ignore_patterns=["*/*"])"""
SFT = """HF_HUB_OFFLINE=1 trl sft --model_name_or_path /data/distilgpt2 --dataset_name /data/texts --output_dir tuned \
  --use_cpu --bf16 false --max_steps 6 --logging_steps 1 --learning_rate 3e-4 --save_strategy no"""
COMPARE = """import torch
from transformers import AutoModelForCausalLM, AutoTokenizer
words = AutoTokenizer.from_pretrained("/data/back")("Run 7 of the yard ended well.", return_tensors="pt").input_ids
with torch.no_grad():
    for name in ("distilgpt2", "back"):
        loss = AutoModelForCausalLM.from_pretrained(f"/data/{name}")(words, labels=words).loss
        print(f"trainyard-result {name}={loss}")
"""


def test_a_trainer_that_is_killed_halfway_ends_with_the_weights_of_an_undisturbed_one(me):
    run = HUGGING_FACE | {"command": "python with_trainer.py"}
    undisturbed = me.train("undisturbed", run)
    assert {"loss", "train_loss", "epoch"} <= undisturbed["metrics"].keys()
    me.run("trainyard", "map", "--html", "curves.html")
    assert "epoch" in (me.root / "curves.html").read_text()

    me.only(killed=run | {"retries": 1, "env": {"PAUSE_AT": 12}})
    me.up()
    eventually(lambda: me.logs("killed").count("paused") == 2, 300, pause=2)
    kill = "kill -9 $(grep -lsx python /proc/[0-9]*/comm | cut -d/ -f3)"
    me.attempt("trainyard", "shell", "killed", "--rank", "1", "--", "sh", "-c", kill)
    killed = me.reaches("killed", "Succeeded", 400)
    assert (killed["retry"], me.logs("killed").count("going on from outputs/checkpoint-10")) == (1, 2)
    assert weights_of_one_group(killed, 2) == weights_of_one_group(undisturbed, 2)
    files = names_below(me.fetched("killed"))
    assert {"outputs/checkpoint-20/rng_state_1.pth", "resolved-requirements.txt"} <= set(files)
    assert not [name for name in files if name.endswith(".py")]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder, packages = cache_folder() / "test-models/distilgpt2", tmp_path_factory.mktemp("hub")
    if not (folder / "model.safetensors").exists():
        pip = [sys.executable, "-m", "pip", "install", "--quiet", f"--target={packages}", "huggingface_hub==2.9.0"]
        subprocess.run(pip, check=True, timeout=600)
        code = f"import sys; sys.path.insert(0, {str(packages)!r})\n{FETCH}"
        subprocess.run(
            ["env", "HF_HUB_DISABLE_TELEMETRY=1", sys.executable, "-c", code, folder], check=True, timeout=1200
        )
    return folder


@pytest.fixture(scope="module")
def entry(me, model):
    me.write(
        "texts/train.jsonl",
        "".join(f"{json.dumps({'text': f'Run {n} of the yard ended well.'})}\n" for n in range(200)),
    )
    me.run("trainyard", "data", "put", model, "data:distilgpt2", "--overwrite")
    me.run("trainyard", "data", "put", "texts", "data:texts", "--overwrite")
    kept = {key: HUGGING_FACE[key] for key in ("image", "requirements", "nodes", "spread")}
    return kept | {"volumes": {"data": "/data"}, "command": SFT}


def pods_in_a_group(me, name, size):
    log = me.run("kubectl", "logs", "--tail=-1", f"--selector=trainyard.internal/run={name}", "--container=pytorch")
    return log.count(f'"state": "joined", "size": {size}')


def test_trl_fine_tunes_distilgpt2_from_six_keys(me, entry):
    me.only(sft=entry)
    me.up()
    run = me.reaches("sft", "Succeeded", 900)
    assert (len(entry), pods_in_a_group(me, "sft", 2), len({pod["node"] for pod in run["pods"]})) == (6, 2, 2)
    assert f"loss {run['metrics']['loss']}" in me.run("trainyard", "status")

    tuned = me.fetched("sft", "tuned") / "tuned"
    me.run("trainyard", "data", "put", tuned, "data:back", "--overwrite")
    check = entry | {"nodes": 1, "command": ["python", "-c", COMPARE]}
    losses = me.train("loaded", check)["results"]
    assert losses["back"] < losses["distilgpt2"] / 2, losses


def test_trl_with_several_ranks_in_a_pod(me, entry):
    me.train("sft-4", entry | {"gpus": 2, "command": f"{SFT} --max_steps 2"})
    assert pods_in_a_group(me, "sft-4", 4) == 2
