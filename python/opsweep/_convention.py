"""How an operator's tensors become the arguments of a PyTorch function. A seed file keeps this."""

import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

State = dict[str, torch.Tensor]

_TENSOR = {"tensor": True}
_MOST_STORED_BYTES = 1 << 20


def template_of(argument: Any, tensors: list[torch.Tensor]) -> Any:
    """The argument as JSON can hold it, with its tensors moved to the list."""
    if torch.is_tensor(argument):
        tensors.append(argument)
        return _TENSOR
    if isinstance(argument, (list, tuple)):
        items = [template_of(one, tensors) for one in argument]
        return items if isinstance(argument, list) else {"tuple": items}
    if isinstance(argument, float) and not math.isfinite(argument):
        return {"float": str(argument)}
    if isinstance(argument, (bool, int, float, str, type(None))):
        return argument
    raise TypeError(
        "example must have tensors, numbers, strings, None, and tuples or lists of those, and has "
        f"a {type(argument).__name__}"
    )


def _filled(template: Any, tensors: Iterator[torch.Tensor]) -> Any:
    if isinstance(template, list):
        return [_filled(one, tensors) for one in template]
    if not isinstance(template, dict):
        return template
    if "tuple" in template:
        return tuple(_filled(template["tuple"], tensors))
    return float(template["float"]) if "float" in template else next(tensors)


@dataclass(frozen=True)
class Convention:
    """The operator's inputs are the function's, then its results' gradients, then parameters."""

    gradients: int = 0
    parameters: list[tuple[str, list[int], bool]] = field(default_factory=list)  # and if it learns
    arguments: list[Any] | None = None  # the template of an example
    masks: list[int] = field(default_factory=list)  # inputs that travel as i8, and are bool
    # An input, and an index in it that stands for a negative one, such as an ignored label.
    sentinels: list[tuple[int, int, int]] = field(default_factory=list)
    integers: list[str] = field(default_factory=list)  # attributes that are given as int
    usual_dtype: str = ""  # a module's tensors of this dtype follow the case's

    @classmethod
    def of_definition(cls, definition: Mapping[str, Any]) -> "Convention":
        return cls(**{one.name: definition[one.name] for one in dataclasses.fields(cls)})

    def arguments_of(self, tensors: Sequence[torch.Tensor]) -> list[Any]:
        given = [one.bool() if place in self.masks else one for place, one in enumerate(tensors)]
        for place, index, sentinel in self.sentinels:
            given[place] = given[place].masked_fill(given[place] == index, sentinel)
        return given if self.arguments is None else list(_filled(self.arguments, iter(given)))

    def inputs_of(self, arguments: Sequence[Any]) -> list[Any]:
        """The other way round."""
        inputs: list[Any] = []
        if self.arguments is None:
            inputs += arguments
        else:
            template_of(list(arguments), inputs)
        for place, index, sentinel in self.sentinels:
            inputs[place] = inputs[place].masked_fill(inputs[place] == sentinel, index)
        return inputs


def stored_buffers(buffers: State) -> dict[str, Any] | None:
    """As JSON can hold them, or None if they are too large."""
    if sum(one.nbytes for one in buffers.values()) > _MOST_STORED_BYTES:
        return None
    return {
        name: [str(one.dtype).removeprefix("torch."), list(one.shape), hex_of(one)]
        for name, one in buffers.items()
    }


def hex_of(tensor: torch.Tensor) -> str:
    elements = tensor.detach().cpu().flatten().clone(memory_format=torch.contiguous_format)
    return elements.view(torch.uint8).numpy().tobytes().hex()


def restored_buffers(stored: Mapping[str, Any]) -> State:
    return {
        name: torch.frombuffer(bytearray.fromhex(bits), dtype=getattr(torch, dtype)).reshape(shape)
        for name, (dtype, shape, bits) in stored.items()
        if bits
    }
