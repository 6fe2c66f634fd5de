"""Writes the samples in this folder. It needs numpy, ml_dtypes, torch and safetensors."""

import pickle
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
import torch
from safetensors.torch import save_file

here = Path(__file__).parent
a = np.arange(6, dtype=np.float32).reshape(2, 3) - 1.5
b = np.array([1, 2, 4], dtype=np.float32)
product = {"a": a, "b": b, "y": a * b}

np.savez(here / "stored.npz", **product)
np.savez_compressed(here / "deflated.npz", **product)
np.savez_compressed(
    here / "kinds.npz",
    swapped_fortran=np.asfortranarray(np.arange(102).reshape(17, 2, 3), dtype=">f8"),
    mask=np.array([True, False, True]),
    u8=np.array([0, 1, 200], dtype=np.uint8),
    i16=np.array([-300, 0, 1], dtype=">i2"),
    u64=np.array([1, 2**63], dtype=np.uint64),
    tenth=np.array([0.5, 0.1]),
    empty=np.zeros((0, 3), dtype=np.float32),
    objects=np.array([{}, None], dtype=object),
    records=np.zeros(2, dtype=[("x", "<f4")]),
    **{"dense/kernel:0": b},
)
np.save(here / "bf16.npy", a.astype(ml_dtypes.bfloat16))
with open(here / "version_3.npy", "wb") as file:
    np.lib.format.write_array(file, a, version=(3, 0))

tensors = {name: torch.from_numpy(array).bfloat16() for name, array in product.items()}
tensors["labels"] = torch.tensor([2, 0], dtype=torch.int32)
tensors["f8"] = torch.ones(2).to(torch.float8_e4m3fn)
save_file(tensors, here / "bf16.safetensors", metadata={"format": "pt"})
torch.save(tensors["a"], here / "torch.pt")
(here / "pickle.pkl").write_bytes(pickle.dumps(a))

# The records of an archive past 4 GB, without its size.
zipfile.ZIP64_LIMIT = 0
np.savez(here / "zip64.npz", **product)
