"""PaddlePaddle's parameter servers, with trainers that each read their shard of a volume."""

from pydantic import PositiveInt

from trainyard.spec import Role, RunSpec, Shard


def declare(
    volume: str,
    folder: str = "slots",
    servers: PositiveInt = 1,
    epochs: PositiveInt = 3,
    files: PositiveInt = 8,
    local_copy: bool = False,
) -> dict[str, RunSpec]:
    """The step `write` makes up `files` files in that folder, unless it has some."""
    return {
        "write": RunSpec(
            framework="batch",
            image="paddle",
            code="../frameworks",
            command=["python", "write_slots.py", f"--folder=/data/{folder}", f"--files={files}"],
            volumes={volume: "/data"},
        ),
        "train": RunSpec(
            framework="paddle",
            image="paddle",
            code="../frameworks",
            command=["python", "train_paddle_servers.py", f"--epochs={epochs}"],
            nodes=2,
            roles={"master": Role(nodes=servers)},
            shard=Shard(volume=volume, folder=folder, local_copy=local_copy),
            after=["write"],
        ),
    }
