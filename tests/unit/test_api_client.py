"""What the client makes of an API server that restarts."""

import httpx2
import pytest

from trainyard.kube.client import Kube, KubeError
from trainyard.kube.kinds import RUN


def server(*codes: int) -> Kube:
    """It gives these answers in turn."""
    answers = (httpx2.Response(code, json={"message": f"answer {code}"}) for code in codes)
    return Kube(httpx2.Client(base_url="http://127.0.0.1", transport=httpx2.MockTransport(lambda _: next(answers))))


@pytest.mark.parametrize(("codes", "may_pass"), [((403, 500), True), ((403, 403), True), ((403, 200, 403), False)])
def test_only_a_ready_servers_refusal_is_final(codes: tuple[int, ...], may_pass: bool) -> None:
    with pytest.raises(KubeError) as raised:
        server(*codes).get(RUN, "bert", "trainyard")
    assert raised.value.may_pass is may_pass


def test_a_server_that_became_ready_meanwhile_is_asked_again() -> None:
    assert server(403, 200, 200).get(RUN, "bert", "trainyard") == {"message": "answer 200"}
