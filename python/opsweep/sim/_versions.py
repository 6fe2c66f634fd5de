"""The simulator replaces private parts of PyTorch and Triton, which change between releases."""

import re

from ._errors import Unavailable

# The oldest and the newest that have been tried.
SUPPORTED = {"PyTorch": ((2, 10), (2, 16)), "Triton": ((3, 6), (3, 9))}


def require(package: str, version: str) -> None:
    oldest, newest = SUPPORTED[package]
    if not oldest <= tuple(map(int, re.findall(r"\d+", version)[:2])) <= newest:
        span = "{}.{} to {}.{}".format(*oldest, *newest)
        raise Unavailable(f"the simulator works with {package} {span}, and this is {version}")
