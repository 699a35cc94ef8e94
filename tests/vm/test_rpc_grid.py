"""The split of latency against knfsd's own time and the injected delay, in every cell of lab/guest/rpc_grid.py."""

import itertools

import pytest

from lab.guest.rpc_grid import AGENTS, KERNELS, VERSIONS, measure, whole_grid

pytestmark = [pytest.mark.full, pytest.mark.timeout(3600)]


@pytest.fixture(scope="module", params=itertools.product(KERNELS, VERSIONS), ids="-".join)
def outcomes(request):
    measured = measure(*request.param)
    assert {agent: len(cells) for agent, cells in measured.items()} == dict.fromkeys(AGENTS, 64)
    return measured


@pytest.mark.parametrize("agent", AGENTS)
def test_every_cell_holds_at_depth_one(outcomes, agent):
    shallow = [one for one in outcomes[agent] if one.cell.depth == 1]
    assert len(shallow) == 32 and [one for one in shallow if not one.holds] == []


def test_nine_cells_in_ten_hold_with_probes(outcomes):
    missed = [one for one in outcomes["probing"] if not one.holds]
    assert len(missed) <= 0.1 * len(whole_grid()), missed


@pytest.mark.parametrize("agent", AGENTS)
def test_no_cell_blames_the_part_that_is_clearly_the_smaller(outcomes, agent):
    assert any(one.state == "server-slow" for one in outcomes[agent])
    assert any(one.state.startswith("network") for one in outcomes[agent])
    for one in outcomes[agent]:
        network_ms, server_ms = one.cell.network_ms, one.at_server_ms
        assert not (one.state == "server-slow" and server_ms < 0.8 * network_ms), one
        assert not (one.state.startswith("network") and network_ms < 0.8 * server_ms), one
