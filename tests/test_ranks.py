import os
import sys

import pytest
import torch

from seldcli.errors import InputError, SeldError
from seldcli.io.modelfile import read_model
from seldcli.nn.device import on_cores
from seldcli.training.distributed import choose_ranks
from seldcli.training.validation import Validation

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="training forks only on Linux")


@pytest.fixture(autouse=True)
def one_thread():
    with on_cores(1):
        yield


@pytest.mark.parametrize(
    ("cores", "batch", "count", "threads", "loaders"),
    [(1, 8, 1, 1, 0), (2, 8, 2, 1, 0), (2, 7, 1, 2, 0), (4, 8, 2, 1, 1), (4, 32, 4, 1, 0), (8, 8, 1, 8, 0)],
)
def test_a_batch_is_shared_out_where_that_uses_the_cores(cores, batch, count, threads, loaders):
    ranks = choose_ranks("cpu", cores, batch)
    assert (ranks.count, ranks.count * ranks.batch, ranks.cores) == (count, batch, threads)
    assert ranks.loaders == loaders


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


def test_an_error_in_a_fork_is_the_one_reported():
    ranks = choose_ranks("cpu", 2, 8)
    with pytest.raises(InputError, match="cut short"), ranks.training([torch.zeros(1)]):
        if ranks.rank:
            raise InputError("one.npy", "was cut short")
        ranks.agree(0.0)


def test_forks_share_out_work_and_its_errors():
    def fail_in_a_fork(number):
        if number == 1:
            raise InputError("one.npy", "is damaged")

    ranks = choose_ranks("cpu", 3, 12)
    with ranks.training([torch.zeros(1)]):
        done_by = ranks.map(lambda number: (number, ranks.rank), range(5))
        assert done_by == [(0, 0), (1, 1), (2, 2), (3, 0), (4, 1)]
        assert ranks.map(str, [7]) == ["7"]
        with pytest.raises(InputError, match="is damaged"):
            ranks.map(fail_in_a_fork, range(3))


def test_shared_validation_scores_as_the_first_process_would_alone(train, scenes, monkeypatch, tmp_path):
    """Batch normalisation gives each process other statistics, so this fails unless they are copied."""
    alone, score = [], Validation.score

    def both_ways(self, network, mapped):
        self.threshold = 0.0  # so that every output counts
        alone.append(score(self, network))
        return score(self, network, mapped)

    monkeypatch.setattr(Validation, "score", both_ways)
    held = "--val", scenes / "foa/scene_0000.wav", "--val", scenes / "foa/scene_0001.wav"
    train(tmp_path / "m", *held, "-j", 2, "--batch-size", 8)
    (point,) = read_model(tmp_path / "m").training[-1]["curve"]
    assert point["le"] < 180 and alone == [{name: point[name] for name in alone[0]}]
