"""Describes the queues and who holds GPUs, as far as the user is allowed to see them."""

from http import HTTPStatus

from trainyard.client.runs.store import usage
from trainyard.common.diagnose.usage import Entry, Holder, Queue, holders_among
from trainyard.common.kube.client import Kube, KubeError
from trainyard.common.kube.kinds import POD, UNFINISHED

_NAMED = 8


def gpu_holders(kube: Kube) -> list[Holder]:
    """Returns who holds GPUs on which node. Asks the controller if the user may not list all pods."""
    try:
        return holders_among(kube.find(POD, fields=UNFINISHED))
    except KubeError as error:
        if error.code == HTTPStatus.FORBIDDEN and (
            cluster_usage := usage(kube)
        ):  # a member may see no other team's pods
            return cluster_usage["holders"]
        raise


def listed(titles: list[str], separator: str = ", ") -> str:
    """Joins the first few titles, and says how many more there are."""
    return separator.join(titles[:_NAMED] + ([f"and {len(titles) - _NAMED} more"] if titles[_NAMED:] else []))


def queue_text(name: str, queue: Queue) -> str:
    """Formats a queue's quota, the runs that hold part of it, and the runs that wait."""
    lines = [
        f"queue {name}: {sum(each['devices'] for each in queue['holding'])} in use, of a quota of {queue['quota']}"
    ]
    lines += [
        f"  {state}: {listed([_title(each) for each in entries])}"
        for state, entries in (("holding", queue["holding"]), ("waiting", queue["waiting"]))
        if entries
    ]
    return "\n".join(lines)


def queue_position_text(queues: dict[str, Queue], namespace: str, run: str) -> str:
    """Describes a run's position in its queue and who holds the devices. Returns "" if the run is not waiting."""
    own = queues.get(namespace)
    names = [each["run"] for each in own["waiting"]] if own else []
    if not own or run not in names:
        return ""
    before = names[: names.index(run)]
    place = f"It is number {len(before) + 1} of {len(names)} in the queue of {namespace}"
    holders = [
        f"{each['run']}{f' of {name}' if name != namespace else ''} holds {each['devices']}"
        for name in sorted(queues, key=lambda name: name != namespace)
        for each in queues[name]["holding"]
    ]
    behind = f", behind {listed(before[::-1])}" if before else ""
    return f"{place}, whose quota is {own['quota']}{behind}. In use: {listed(holders, '; ') or 'none any more'}."


def _title(entry: Entry) -> str:
    return f"{entry['run']} ({entry['devices']}{', ' + entry['priority'] if entry['priority'] != 'normal' else ''})"
