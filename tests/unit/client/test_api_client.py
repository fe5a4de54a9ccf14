"""What the client makes of an API server that restarts."""

import httpx2
import pytest

from trainyard.common.kube.client import Kube, KubeError
from trainyard.common.kube.kinds import RUN

WAYS = {
    "object": lambda kube: kube.get(RUN, "bert", "trainyard"),
    "stream": lambda kube: list(kube.watch(RUN)),
    "service": lambda kube: kube.proxy_request("trainyard", "store", "GET", "/logs"),
}


def server(*codes: int) -> Kube:
    """It gives these answers in turn."""
    answers = (httpx2.Response(code, json={"message": f"answer {code}"}) for code in codes)
    return Kube(httpx2.Client(base_url="http://127.0.0.1", transport=httpx2.MockTransport(lambda _: next(answers))))


@pytest.mark.parametrize(("codes", "is_transient"), [((403, 500), True), ((403, 403), True), ((403, 200, 403), False)])
@pytest.mark.parametrize("way", WAYS)
def test_only_a_ready_servers_refusal_is_final(way: str, codes: tuple[int, ...], is_transient: bool) -> None:
    with pytest.raises(KubeError) as raised:
        WAYS[way](server(*codes))
    assert raised.value.is_transient is is_transient


def test_a_server_that_became_ready_meanwhile_is_asked_again() -> None:
    assert server(403, 200, 200).get(RUN, "bert", "trainyard") == {"message": "answer 200"}
