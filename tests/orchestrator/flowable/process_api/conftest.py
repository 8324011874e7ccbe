import pytest

from tests.orchestrator.flowable.callers import ALL_ROLES, Caller


@pytest.fixture
def flowable(client, db):
    """A caller who has every role of Waypost's."""
    return Caller(client, "ann", roles=ALL_ROLES)
