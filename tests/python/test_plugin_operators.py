"""CUDA kernels against a reference in Python, and Python against a plugin's operator."""

import json
import shutil
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F

import opsweep

ROOT = Path(__file__).parents[2]
STORED_SEED = ROOT / "tests/data/formats/seed-1-graph.json"

KERNELS = """
#include <opsweep/kernel.hpp>

template <bool right>
__global__ void centre(const float* x, float* y, int64_t columns) {
  const float* row = x + blockIdx.x * columns;
  float sum = 0;
  for (int64_t k = 0; k < columns; ++k) sum += row[k];
  const float mean = sum / (right || columns < 40 ? columns : columns - 1);
  for (int64_t k = 0; k < columns; ++k) y[blockIdx.x * columns + k] = row[k] - mean;
}

template <bool right>
void launch(opsweep::Call& call) {
  const auto x = call.input(0);
  if (x.size() == 0) return;
  centre<right><<<x.size() / x.dim(-1), 1, 0, call.stream()>>>(
      x.data<float>(), call.output(0).data<float>(), x.dim(-1));
}

OPSWEEP_KERNEL("right", "centre", "f32", launch<true>);
OPSWEEP_KERNEL("wrong", "centre", "f32", launch<false>);
"""


def centre(x):
    return x - x.sum(-1, keepdim=True) / x.shape[-1]


@pytest.fixture
def sweep(python):
    Path("centre.cu").write_text(KERNELS)

    def run(*words):
        done = python("-m", "opsweep", *words, "--impl", "centre.cu", "--device", "sim")
        assert done.returncode in (0, 1), done.stdout
        kernels = json.loads(Path("opsweep-out/results.json").read_text())["kernels"]
        return {kernel["name"]: kernel["status"] for kernel in kernels}

    return run


def test_a_saved_operator_serves_a_sweep_of_cuda_kernels(sweep):
    opsweep.operator("centre(x[...,N]) -> y[...,N]", centre).save()
    assert sweep("run", "--seed", "11", "--cases", "60") == {"right": "pass", "wrong": "fail"}
    Path("seeds/centre/centre.graph").unlink()
    (found,) = Path("seeds/centre").glob("wrong-*wrong_value*.json")
    assert sweep("replay", str(found)) == {"right": "pass", "wrong": "fail"}


@pytest.mark.parametrize("stored", [STORED_SEED, STORED_SEED.with_name("graph-1.graph")])
def test_a_stored_file_holds_a_graph_for_every_shape(sweep, stored):
    Path("seeds/centre").mkdir(parents=True)
    shutil.copy(stored, "seeds/centre")
    assert sweep("run", "--seed", "12", "--cases", "60") == {"right": "pass", "wrong": "fail"}


def test_a_stored_seed_file_replays_in_python():
    opsweep.replay(STORED_SEED, centre)
    with pytest.raises(opsweep.Failure):
        opsweep.replay(STORED_SEED, torch.clone)


@pytest.mark.parametrize(
    "old, new, why",
    [
        ('"op":"sum"', '"op":"total"', "unknown operation 'total'"),
        ('"of":[0]', '"of":[9]', "does not precede"),
        ('"op":"sum"', '"op":"cumsum"', "does not fit its operands"),
    ],
)
def test_a_damaged_graph_is_named(old, new, why):
    seed = json.loads(STORED_SEED.read_text())
    definition = json.loads(seed["graph"])
    for entry in definition["graphs"]:
        entry["graph"] = entry["graph"].replace(old, new)
    Path("damaged.json").write_text(json.dumps(seed | {"graph": json.dumps(definition)}))
    with pytest.raises(opsweep.NoVerdict, match=why):
        opsweep.replay("damaged.json", centre)


def test_python_can_use_a_plugins_operator():
    bias_gelu = opsweep.load_operators(ROOT / "examples/operators/bias_gelu.cu")["bias_gelu"]
    options = {"library": "torch", "cases": 30, "finite_inputs": True}

    def right(x, bias):
        return F.gelu(x.double() + bias).float()

    def wrong(x, bias):
        return F.gelu(x + bias, approximate="tanh")

    assert opsweep.check(bias_gelu, right, seed=11, **options).judged > 0
    with pytest.raises(opsweep.Failure) as caught:
        opsweep.check(bias_gelu, wrong, seed=11, **options)
    with pytest.raises(opsweep.Failure):
        eval(caught.value.findings[0].replay)
