"""Decides a finding with MPFR, from the shrunk inputs in its seed file."""

import json
import math
import re
from pathlib import Path

import gmpy2 as mp
import numpy as np

import exact
from catalogue import CATALOGUE

STORED = {"f16": "f2", "f32": "f4", "f64": "f8", "i8": "i1", "i32": "i4", "i64": "i8"}
BF16 = {"precision": 8, "emin": -132, "emax": 128, "subnormalize": True}


def rounded(value, dtype):
    if dtype.startswith("i"):
        half = 2 ** (int(dtype[1:]) - 1)
        return (int(value) + half) % (2 * half) - half
    with mp.context(**BF16) if dtype == "bf16" else mp.ieee(int(dtype[1:])):
        return float(+value)


def read_input(tensor, dtype, folder):
    size = 2 if dtype == "bf16" else int(STORED[dtype][1])
    if "file" in tensor:
        stored = np.load(folder / tensor["file"])
        if dtype != "bf16" or stored.itemsize != size:
            return stored
        bits = stored.view("u2")
    else:
        bits = np.array([int(word, 16) for word in tensor["bits"]], f"u{size}")
    values = (bits.astype("u4") << 16).view("f4") if dtype == "bf16" else bits.view(STORED[dtype])
    return values.reshape(tensor["shape"])


def identical(a, b):
    return (a != a and b != b) or (a == b and math.copysign(1, a) == math.copysign(1, b))


def sides_with_reference(value, dtype, expected, got):
    """Where terms cancel, a reference need not round correctly, but must be by far the nearer."""
    right = rounded(value, dtype)
    if identical(got, right):
        return False
    if identical(expected, right) or expected == right != got:
        return True
    return (
        not dtype.startswith("i")
        and math.isfinite(got)
        and abs(value - expected) * 1024 < abs(value - got)
    )


def settle(seed_file):
    """The exact value of the element that failed, and whether it bears the reference out."""
    seed = json.loads(Path(seed_file).read_text())
    case, op = seed["shrunk"], CATALOGUE[seed["op"]]
    folder = Path(seed_file).parent
    inputs = [
        read_input(x, dtype, folder)
        for x, dtype in zip(case["inputs"], op.input_dtypes(seed["dtype"]))
    ]
    name, *place = re.findall(r"\w+", seed["expected"]["name"])
    output = [y["name"] for y in case["outputs"]].index(name)
    index = (
        np.ravel_multi_index([int(i) for i in place], case["outputs"][output]["shape"])
        if place
        else 0
    )
    value = exact.element(seed["op"], inputs, case.get("attributes", {}), output, index)

    dtype = op.output_dtypes(seed["dtype"])[output]
    expected, got = (
        int(seed[which]["decimal"]) if dtype.startswith("i") else float_of(seed[which])
        for which in ("expected", "got")
    )
    return value, sides_with_reference(value, dtype, expected, got)


def float_of(number):
    return float.fromhex(number["hex"]) if "p" in number["hex"] else float(number["decimal"])
