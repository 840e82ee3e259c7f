"""Other machines than this one. Fake tensors have a device, a shape and a type, but no values."""

import subprocess
import sys
from dataclasses import replace

import pytest
import torch
from torch import distributed
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from seldcli.errors import SeldError
from seldcli.model import NetworkSpec
from seldcli.nn.batch import Batch
from seldcli.nn.device import choose_device, on_cores, uses_bfloat16
from seldcli.nn.networks import design
from seldcli.presets import feature_spec
from seldcli.spec.training import HEADS
from seldcli.training import distributed as ranks_module
from seldcli.training.optimisers import descend, optimisers

FEATURES = feature_spec("dcase", "foa")
FAMILIES = ("bearing", "mazzon", "resnet-gru", "xception-tdnnf", "resnet-conformer")
NETWORKS_AND_HEADS = [*((name, None) for name in FAMILIES), *(("seldnet", head) for head in HEADS)]
# Operators that networks like ours might use, and that have no kernel for Apple's GPUs in torch 2.6.
NOT_ON_MPS = {"cummin", "cummax", "_cummin_helper", "_cummax_helper", "linalg_svd", "_linalg_svd", "kthvalue"}


class Recorder(TorchDispatchMode):
    """Notes the operators that run, and the types of their results."""

    def __init__(self):
        super().__init__()
        self.operators, self.types = set(), set()

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        result = operator(*args, **kwargs or {})
        self.operators.add(operator)
        self.types |= {each.dtype for each in tree_leaves(result) if isinstance(each, torch.Tensor)}
        return result


def build(name, head=None):
    spec = NetworkSpec(name, head or design(name).ours.head, FEATURES, 3, 0.125, tracks=2, distance=True)
    return design(name).build(spec)


def train_and_predict(name, head):
    """The record of a step's forward and backward passes, and of a prediction."""
    network, active = build(name, head), torch.ones(2, 4, 2, 3)
    batch = Batch(torch.randn(2, 7, 20, 64), active, torch.ones(*active.shape, 3), active)
    with Recorder() as recorder:
        network.head.joint_loss(network(batch.features), batch, design(name).ours).backward()
        with torch.no_grad():
            network.constrain(0)
            network.head.decode(network.eval()(batch.features))
    return recorder


@pytest.mark.parametrize(("name", "head"), NETWORKS_AND_HEADS)
def test_networks_need_nothing_that_apple_silicon_lacks(monkeypatch, name, head):
    monkeypatch.setenv("SELD_BFLOAT16", "0")
    recorder = train_and_predict(name, head)
    names = {operator.overloadpacket.__name__ for operator in recorder.operators}
    assert "convolution" in names and not names & NOT_ON_MPS
    assert torch.float64 not in recorder.types


@pytest.mark.parametrize("optimiser", ["muon", "adam", "amsgrad"])
def test_a_step_is_taken_on_apple_silicon(optimiser):
    recipe = replace(design("bearing").ours, optimiser=optimiser)
    with FakeTensorMode():
        network = torch.nn.ModuleDict({"encoder": torch.nn.ParameterList()})
        for shape in ((8, 4, 3, 3), (16, 8), (4, 6), (8, 1, 3, 3), (8,)):
            network.encoder.append(torch.zeros(shape, device="mps"))
        parameters = list(network.parameters())
        for each in parameters:
            each.grad = torch.ones_like(each)
        steppers = optimisers(network, recipe)
        descend(parameters, steppers, recipe.clip)
    assert sum(len(each.state) for each in steppers) == len(parameters)


@pytest.mark.parametrize(("device", "pins"), [("cpu", 0), ("mps", 0), ("cuda", 4)])
def test_a_batch_reaches_cuda_from_pinned_memory_without_waiting(monkeypatch, device, pins):
    pinned, unawaited = [], []
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda tensor: pinned.append(tensor) or tensor)
    monkeypatch.setattr(torch.Tensor, "to", lambda _, __, non_blocking=False: unawaited.append(non_blocking))
    Batch(*torch.zeros(4, 1)).to(torch.device(device))
    assert len(pinned) == sum(unawaited) == pins


def test_a_loss_stays_on_its_device_until_it_is_read():
    """Reading a fake tensor's value is an error."""
    with FakeTensorMode():
        loss = torch.zeros((), device="mps")
        loss.backward = lambda: None  # autograd would look for the real device
        assert ranks_module.Ranks(loss.device, 8, 1).backward(loss, []).device == loss.device


@pytest.mark.parametrize(("processes", "cores", "loaders"), [(1, 1, 0), (1, 2, 1), (1, 64, 8), (2, 8, 3)])
def test_beside_a_gpu_the_other_cores_load(monkeypatch, processes, cores, loaders):
    for name, value in {"WORLD_SIZE": processes, "LOCAL_WORLD_SIZE": processes, "RANK": 0}.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setattr(ranks_module, "choose_device", torch.device)
    ranks = ranks_module.choose_ranks("cuda", cores, 8)
    assert (ranks.cores, ranks.loaders) == (1, loaders if sys.platform == "linux" else 0)
    monkeypatch.setenv("SELD_LOADERS", "many")
    with pytest.raises(SeldError, match="whole number"):
        ranks_module.choose_ranks("cuda", cores, 8)


@pytest.fixture
def second_of_two(monkeypatch):
    """The environment that `torchrun` gives its second process."""
    for name, value in {"WORLD_SIZE": "2", "RANK": "1", "LOCAL_RANK": "1"}.items():
        monkeypatch.setenv(name, value)


def test_torchrun_on_apple_silicon_sends_its_numbers_from_the_processor(second_of_two, monkeypatch):
    sent = []
    monkeypatch.setattr(distributed, "broadcast", lambda tensor, _source: sent.append(tensor.device.type))
    monkeypatch.setattr(ranks_module, "choose_device", torch.device)
    assert ranks_module.choose_ranks("mps", 1, 8).agree(0.1) == 0.1
    assert sent == ["cpu"]


@pytest.mark.parametrize("asked", [None, "cuda"])
def test_a_process_of_torchrun_touches_only_its_own_gpu(second_of_two, monkeypatch, asked):
    touched = []

    def zeros(_size, device):
        touched.append(device)
        return torch.empty(0)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "zeros", zeros)
    choose_device(asked)
    assert touched == ["cuda:1"]


@pytest.mark.parametrize(("limit", "threads"), [("", 3), ("2", 2), ("64", 3)])
def test_omp_num_threads_bounds_the_threads(monkeypatch, limit, threads):
    monkeypatch.setenv("OMP_NUM_THREADS", limit)
    before = torch.get_num_threads()
    with on_cores(3):
        assert torch.get_num_threads() == threads
    assert torch.get_num_threads() == before


def test_bfloat16_can_be_forced_either_way(monkeypatch):
    for value in ("0", "1"):
        monkeypatch.setenv("SELD_BFLOAT16", value)
        assert uses_bfloat16("cpu") == uses_bfloat16("mps") == (value == "1")
    monkeypatch.setenv("SELD_BFLOAT16", "maybe")
    with pytest.raises(SeldError, match="0 or 1"):
        uses_bfloat16("cpu")


def test_flushing_denormals_draws_no_warning_from_numpy():
    """NumPy before 2.4 warns when it first looks at a type, so this needs a new process."""
    script = (
        "import numpy; from seldcli.nn.device import use_cores; use_cores(1); "
        "[repr(numpy.finfo(kind).smallest_subnormal) for kind in ('f4', 'f8')]"
    )
    subprocess.run([sys.executable, "-W", "error::UserWarning", "-c", script], check=True)
