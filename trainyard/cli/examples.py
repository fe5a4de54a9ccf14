"""What `--help` ends with."""

EXAMPLES = {
    "check": ["-s prod", "stacks/Pulumi.prod.yaml"],
    "render": ["stacks/Pulumi.prod.yaml > jobs.yaml"],
    "import": ["pytorchjob.yaml > stacks/Pulumi.mine.yaml"],
    "schema": ["> schema.json"],
    "run": ["-- python train.py", "--nodes 2 --gpus 8 --detach -- python train.py", "--like bert -e LR=3e-4"],
    "dashboard": ["-s prod", "--access ada.access --port 9000 --no-open"],
    "status": ["-s prod --watch", "--person ada --state running,pending", "bert --json"],
    "compare": ["sweep --lowest eval_loss", "sweep --csv", "bert@1 bert@2"],
    "usage": ["--by team --since 2026-03-01 --until 2026-04-01 --csv", "--by run --person ada --since 7d", "bert"],
    "logs": ["bert --follow", "bert --rank 1 --attempt 2"],
    "why": ["bert"],
    "map": ["bert", "--html runs.html"],
    "tensorboard": ["bert gpt --port 6007"],
    "doctor": ["-s prod", "--all-reduce"],
    "dev": ["--gpus 1", "big --gpus 4 --image pytorch-cuda --idle 3h", "big --stop"],
    "stop": ["bert", "bert gpt", "--all", "--all --remove"],
    "rerun": ["bert", "bert --resume", "bert --replace --follow"],
    "get": ["bert", "bert outputs/final --to model"],
    "repair": ["node7", "node7 node8"],
    "shell": ["bert", "bert --rank 1 -- nvidia-smi"],
    "forward": ["bert 8888", "bert 5679:5678 --rank 1"],
    "invite": ["south -s north --to south.invitation"],
    "accept": ["south.invitation -s south"],
    "federate": ["-s north"],
    "join": ["south.invitation -- python train.py"],
    "init": [
        "demo",
        "site --host '192.0.2.[11:14]' --user admin",
        "site --from-inventory hosts.ini",
        "mine --access ada.access",
    ],
    "access": ["grant ada --team nlp --for 90d", "revoke ada", "list"],
    "build": ["-s prod", "--lock images/mine"],
    "bundle": ["-s prod", "-s prod --since prod.bundle.tar --to update.tar"],
    "data": ["put corpus data:corpus", "ls data:runs", "get data:runs/bert results"],
    "lab": ["up -s lab", "down --all"],
}


def epilog(verb: str) -> str:
    return "\n\n".join(["Examples:", *(f"trainyard {verb} {words}" for words in EXAMPLES[verb])])
