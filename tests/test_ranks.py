import os
import sys

import pytest
import torch

from seldcli.errors import SeldError
from seldcli.nn.device import on_cores
from seldcli.training.distributed import choose_ranks

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="training forks only on Linux")


@pytest.fixture(autouse=True)
def one_thread():
    with on_cores(1):
        yield


@pytest.mark.parametrize(
    ("cores", "batch", "count", "threads"),
    [(1, 8, 1, 1), (2, 8, 2, 1), (2, 7, 1, 2), (4, 32, 4, 1), (8, 8, 1, 8)],
)
def test_a_batch_is_shared_out_where_that_uses_the_cores(cores, batch, count, threads):
    ranks = choose_ranks("cpu", cores, batch)
    assert (ranks.count, ranks.count * ranks.batch, ranks.cores) == (count, batch, threads)


def test_forks_follow_the_descent_of_the_whole_batch():
    def descend(ranks):
        torch.manual_seed(0)
        network, data = torch.nn.Linear(3, 2), torch.randn(5, 12, 3)
        optimiser = torch.optim.SGD(network.parameters(), 0.1)
        parameters = list(network.parameters())
        with ranks.training(parameters):
            for batch in data:
                share = batch.chunk(ranks.count)[ranks.rank]
                loss = ranks.backward(network(share).square().mean(), parameters)
                optimiser.step()
                optimiser.zero_grad()
        return network.weight.detach(), loss

    torch.testing.assert_close(descend(choose_ranks("cpu", 3, 12)), descend(choose_ranks("cpu", 1, 12)))


def test_a_dead_fork_is_an_error_and_no_hang():
    ranks = choose_ranks("cpu", 2, 8)
    with pytest.raises(SeldError, match="process ended"), ranks.training([torch.zeros(1)]):
        if ranks.rank:
            os._exit(1)
        ranks.agree(0.0)
