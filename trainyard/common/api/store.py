"""The controller's store of code and logs, as its clients and its server both see it.

It asks for no password. Each address holds a hash or a uid that only those can know who may read the run's namespace.
"""

from trainyard.common.api.run import CONTROLLER_NAME, DOMAIN, SYSTEM_NAMESPACE

PORT = 8080
HEALTH_PATH = "/healthz"
FOLDER = "/var/lib/trainyard/store"
"""On the control host, and in the controller's pod."""
STORED_CODE_LABEL = f"{DOMAIN}/stored-code"
"""Marks a ConfigMap that names code in the store. The store takes and keeps only code that one names."""
ADDRESS_KEY = "address"
METRICS_FILE = "metrics"
STACKS_FILE = "stacks"


def code_path(sha256: str) -> str:
    return f"/code/{sha256}"


def pods_url(path: str) -> str:
    return f"http://{CONTROLLER_NAME}.{SYSTEM_NAMESPACE}:{PORT}{path}"


def files_path(run_uid: str, attempt: int) -> str:
    """Lists the attempt's kept files. With the query `name`, it is one of them."""
    return f"/files/{run_uid}/{attempt}"


def code_address(sha256: str) -> str:
    """What a pod reads: the URL and the hash."""
    return f"{pods_url(code_path(sha256))} {sha256}\n"


def hash_in(address: str) -> str:
    return address.strip().rpartition(" ")[2]


def logs_path(run_uid: str, attempt: int) -> str:
    """Lists the files that lie below it."""
    return f"/logs/{run_uid}/{attempt}"


def log_file(rank: int, pod_name: str) -> str:
    return f"{rank}.{pod_name}.log"


def origin_of(file_name: str) -> tuple[int, str]:
    """The rank and the pod."""
    rank, _, rest = file_name.partition(".")
    return int(rank), rest.removesuffix(".log")
