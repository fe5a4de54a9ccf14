import pytest

from trainyard.client.provider.handler import Handler
from trainyard.client.provider.servicer import handler_of

TYPES_IN_USERS_STATE = "Addon Claim Contents Fleet GuestAddon Image Lab Roster Run Team Volume"


@pytest.mark.parametrize("kind", TYPES_IN_USERS_STATE.split())
def test_every_type_of_276991b_has_a_handler(kind):
    assert isinstance(handler_of(kind)(print, print, print), Handler)
