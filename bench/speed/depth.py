"""How small a fault the bound of a reference in PyTorch still finds, after many layers."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import nn

import opsweep
from speed.figures import Table
from speed.program import Program

WIDTH, HEADS = 128, 4
ERRORS = [digit * 10.0**power for power in range(-7, 0) for digit in (1, 3)]


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first, self.second = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.qkv, self.out = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.up, self.down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        parts = self.qkv(self.first(x)).chunk(3, -1)
        q, k, v = (part.unflatten(-1, (HEADS, -1)).transpose(1, 2) for part in parts)
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.out(mixed.transpose(1, 2).flatten(2))
        return x.add(self.down(F.gelu(self.up(self.second(x)))))


def least_error_found(layers: list[nn.Module], dtype: torch.dtype) -> str:
    model = nn.Sequential(*layers).to(dtype).requires_grad_(False)
    x = torch.randn(2, 48, WIDTH, dtype=dtype)
    op, y = opsweep.operator(model, example=(x,)), model(x)
    opsweep.assert_matches(op, [x], y)
    for error in ERRORS:
        try:
            opsweep.assert_matches(op, [x], y * (1 + error))
        except opsweep.Failure:
            return f"{error:.0e}"
    return "none"


def measure(_: Program) -> None:
    torch.manual_seed(0)
    models: dict[str, Callable[[], list[nn.Module]]] = {
        "One transformer block": lambda: [Block()],
        "Four blocks": lambda: [Block() for _ in range(4)],
        "Eight linear layers with tanh": lambda: [
            layer for _ in range(8) for layer in (nn.Linear(WIDTH, WIDTH, bias=False), nn.Tanh())
        ],
    }
    table = Table("The least relative error that is found.", "model", "f32", "bf16")
    for name, layers in models.items():
        dtypes = torch.float32, torch.bfloat16
        table.row(name, *(least_error_found(layers(), dtype) for dtype in dtypes))
