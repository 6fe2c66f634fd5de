"""compare's memory beyond the files that it maps: its anonymous and shared pages at their peak."""

import os
import re
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import numpy as np

MOST_MEGABYTES = 200


def measure(opsweep, title, code, words):
    began = time.monotonic()
    process = subprocess.Popen([opsweep, "compare", *words.split()], stdout=subprocess.DEVNULL)
    status = Path(f"/proc/{process.pid}/status")
    kilobytes = 0
    while process.poll() is None:
        counts = re.findall(r"(?:RssAnon|RssShmem|VmPTE|VmSwap):\s*(\d+)", status.read_text())
        kilobytes = max(kilobytes, sum(map(int, counts)))
        time.sleep(0.01)
    megabytes = kilobytes * 1024 / 1e6
    print(f"{title}: {megabytes:.0f} MB, {time.monotonic() - began:.1f} s", flush=True)
    if process.returncode != code:
        sys.exit(f"compare {words} exited with {process.returncode}, not {code}")
    if megabytes > MOST_MEGABYTES:
        sys.exit(f"that is past the limit of {MOST_MEGABYTES} MB")


def save_tiled(name, tile, shape, dtype="<f4", fortran_order=False):
    """Repeats a tile through the file, so that this script needs little memory too."""
    with open(name, "wb") as file:
        header = {"descr": dtype, "fortran_order": fortran_order, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        for _ in range(int(np.prod(shape)) // tile.size):
            file.write(tile.astype(dtype).tobytes())


def spoil_last(name):
    np.load(name, mmap_mode="r+").reshape(-1)[-1] += 1


def run_all(opsweep, size):
    tile = np.random.default_rng(1).standard_normal((16, 4096)).astype(np.float32)
    matrix = (size // 4096, 4096)
    exponentials = np.exp(tile.astype(np.float64))
    save_tiled("x.npy", tile, matrix)

    save_tiled("y.npy", tile * tile, matrix)
    product = "mul --in x.npy --in x.npy --got y.npy"
    measure(opsweep, "mul", 0, product)
    with zipfile.ZipFile("y.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.write("y.npy")
    measure(opsweep, "mul, compressed", 0, product.replace("y.npy", "y.npz"))
    os.remove("y.npz")
    spoil_last("y.npy")
    measure(opsweep, "mul, failing", 1, product)

    save_tiled("y.npy", exponentials / exponentials.sum(1, keepdims=True), matrix)
    measure(opsweep, "softmax of rows of 4,096", 0, "softmax --in x.npy --got y.npy")

    save_tiled("x.npy", tile, matrix[::-1], ">f4", True)
    save_tiled("y.npy", tile.max(1), matrix[:1])
    words = "reduce_max --in x.npy --got y.npy --attr axis=0"
    measure(opsweep, "reduce_max, big-endian and in Fortran order", 0, words)

    save_tiled("x.npy", tile, (size,))
    tiles = size // tile.size
    total = tile.sum(dtype=np.float64) * tiles
    words = "sum --in x.npy --got y.npy --declare depth(32)"
    np.save("y.npy", np.float32(total))
    measure(opsweep, "sum of a vector", 0, words)
    np.save("y.npy", np.float32(total + size))
    measure(opsweep, "sum of a vector, failing", 1, words)
    save_tiled("y.npy", exponentials / (exponentials.sum() * tiles), (size,))
    words = "softmax --in x.npy --got y.npy --declare depth(32)"
    measure(opsweep, "softmax of a vector", 0, words)


if __name__ == "__main__":
    program = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory(dir=os.environ.get("TMPDIR", "/var/tmp")) as folder:
        os.chdir(folder)
        run_all(program, 1 << int(sys.argv[2]))
