import jax
import jax.numpy as jnp
import pytest

import opsweep

# JAX compiles for each shape, and flushes subnormals on the CPU.
OPTIONS = {"library": "jax", "shape": (3, 5), "cases": 30, "seed": 1, "flushes_subnormals": True}


def test_each_width_arrives_as_itself():
    opsweep.check(
        "add", jnp.add, dtype=[jnp.bfloat16, "f32", "f64", "i64"], device="cpu", **OPTIONS
    )
    assert not jax.config.jax_enable_x64


def test_a_fault_is_found(failure_of):
    assert failure_of("add", jnp.subtract, **OPTIONS).findings[0].cause == "wrong_value"


def test_layouts_are_refused():
    with pytest.raises(ValueError, match="jax has no strided"):
        opsweep.check("add", jnp.add, strided=True, **OPTIONS)
