"""Quotas through the client."""

import pytest

from graphmatch import NoMatch
from graphmatch.client import Denied


def test_admins_manage_quotas_that_bind_submit_tokens(small, service, client):
    quota = client.set_quota("lab/1", {"gpu": 2, "memory": "1TB"}, ["ada"])
    assert [quota] == small.quotas()
    with service.client("submit") as ada:
        ada.allocate("Gpu")
        assert ada.quotas() == small.quotas() != [quota]
        with pytest.raises(NoMatch, match='"lab/1" limits gpu to 2, with 1 in use') as raised:
            ada.allocate({"tasks": 2, "rspec": "Gpu"})
        assert raised.value.reason == "quota"
        [decision] = ada.schedule([ada.order({"rspec": "Node"})])
        assert (decision.reason, "lab/1" in decision.message) == ("quota", True)
        with pytest.raises(Denied):
            ada.delete_quota("lab/1")
    assert [client.delete_quota("lab/1"), client.delete_quota("lab/1")] == [True, False]
