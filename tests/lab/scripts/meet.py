"""Every pod finds the first by the variables that the operator sets for its framework. That one counts them."""

import json
import os
import socket
import sys
import time

env = os.environ


def rendezvous() -> tuple[str, int, bool]:
    """The first pod's address, the number of pods, and whether this is the first."""
    if "TF_CONFIG" in env:
        config = json.loads(env["TF_CONFIG"])
        return (
            config["cluster"]["chief"][0],
            sum(map(len, config["cluster"].values())),
            config["task"]["type"] == "chief",
        )
    if "COORDINATOR_ADDRESS" in env:
        return (
            f"{env['COORDINATOR_ADDRESS']}:{env['COORDINATOR_PORT']}",
            int(env["NUM_PROCESSES"]),
            env["PROCESS_ID"] == "0",
        )
    if "PADDLE_MASTER" in env:
        return env["PADDLE_MASTER"], int(env["PADDLE_NNODES"]), env["PADDLE_MASTER"][0].isdigit()
    return f"{env['MASTER_ADDR']}:{env['MASTER_PORT']}", int(env["WORLD_SIZE"]), env["RANK"] == "0"


address, pods, is_first = rendezvous()
host, port = address.split(":")
if is_first:
    with socket.create_server(("", int(port))) as server:
        others = [server.accept()[0] for _ in range(pods - 1)]
        print(f"trainyard-result pods={1 + len({each.recv(100) for each in others})}")
    sys.exit()
for _ in range(240):
    try:
        with socket.create_connection((host, int(port)), timeout=120) as connection:
            connection.sendall(socket.gethostname().encode())
            connection.recv(1)
        break
    except OSError:
        time.sleep(0.5)
if "-ps-" in socket.gethostname():  # as a real parameter server does
    time.sleep(3000)
