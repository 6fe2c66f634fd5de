"""What a user wrote for an operator, and the forms of it that the harness is given."""

import dataclasses
import inspect
import json
import re
from collections.abc import Callable, Sequence
from typing import Any

import torch

from .. import _native
from .._adapter import Adapter, Convention, State, float_parameters
from .example import Inference, tensor_text
from .memory import FLOATS
from .reference import DTYPES, Reference


def _word(text: str) -> str:
    """As a name in a signature."""
    word = re.sub(r"[^A-Za-z0-9]+", "_", text).strip("_")
    return word if word[:1].isalpha() else f"p{word}"


def _code_of(reference: Callable[..., Any]) -> Callable[..., Any]:
    return reference.forward if isinstance(reference, torch.nn.Module) else reference


def _source(reference: Callable[..., Any]) -> str:
    code = getattr(inspect.unwrap(_code_of(reference)), "__code__", None)
    if code is None:
        return str(getattr(reference, "__name__", type(reference).__name__))
    return f"{code.co_filename.rpartition('/')[2]}:{code.co_firstlineno}"


def _argument_names(reference: Callable[..., Any], count: int) -> list[str]:
    try:
        parameters = inspect.signature(_code_of(reference)).parameters.values()
    except ValueError:  # a function of PyTorch's own
        return [f"x{place}" for place in range(count)]
    names = [_word(one.name) for one in parameters if one.kind <= one.POSITIONAL_OR_KEYWORD]
    return (names + [f"x{place}" for place in range(len(names), count)])[:count]


class Definition:
    def __init__(
        self,
        signature: str,
        reference: Callable[..., Any],
        convention: Convention | None = None,
        dtype: str = "f32",
    ) -> None:
        self.signature = _native.Signature(signature)
        self.reference, self.dtype = reference, dtype
        self.example_shapes: list[tuple[int, ...]] = []
        whole = re.findall(r"(\w+)\s*=\s*-?\d+(?:\s+or\s+-?\d+)*\s*[,)]", signature)
        self.convention = convention or Convention(integers=whole)
        is_module = isinstance(reference, torch.nn.Module)
        self.module = reference if is_module else torch.nn.Module()
        self._forms: dict[tuple[bool, bool], tuple[_native.Operator, Convention]] = {}

    @classmethod
    def of_example(cls, reference: Callable[..., Any], example: Any) -> "Definition":
        arguments = list(example) if isinstance(example, (list, tuple)) else [example]
        tensors = [one for one in arguments if torch.is_tensor(one)]
        constants = [
            (place, one) for place, one in enumerate(arguments) if not torch.is_tensor(one)
        ]
        for _, one in constants:
            if not isinstance(one, (bool, int, float, str, list, tuple, type(None))) or not tensors:
                raise TypeError(
                    f"example must be a tuple of tensors, and perhaps numbers, not of {type(one)}"
                )
        if not tensors:
            raise TypeError("example must have a tensor")
        masks = [place for place, tensor in enumerate(tensors) if tensor.dtype == torch.bool]
        convention = Convention(constants=constants, masks=masks)
        is_module = isinstance(reference, torch.nn.Module)
        candidates = [*tensors, *(reference.parameters() if is_module else ())]  # type: ignore[attr-defined]
        dtype = next((one.dtype for one in candidates if one.dtype in FLOATS), torch.float32)
        name = type(reference).__name__ if is_module else getattr(reference, "__name__", "<lambda>")
        names = _argument_names(reference, len(arguments))
        signature = Inference(Adapter(reference, convention), tensors, dtype).signature(
            "reference" if name == "<lambda>" else _word(name),
            [name for name, one in zip(names, arguments) if torch.is_tensor(one)],
        )
        definition = cls(signature, reference, convention, FLOATS[dtype])
        definition.example_shapes = [tuple(tensor.shape) for tensor in tensors]
        return definition

    @property
    def buffers(self) -> State:
        return dict(self.module.named_buffers())  # type: ignore[attr-defined]

    def form(self, backward: bool, draws_parameters: bool) -> tuple[_native.Operator, Convention]:
        """A module's parameters are inputs if they are drawn, and otherwise constants."""
        parameters = float_parameters(self.module) if draws_parameters else {}  # type: ignore[arg-type]
        key = backward, bool(parameters)
        if key not in self._forms:
            self._forms[key] = self._make_form(backward, parameters)
        return self._forms[key]

    def _make_form(self, backward: bool, parameters: State) -> tuple[_native.Operator, Convention]:
        text, gradients = self._signature_of_form(backward, parameters)
        shapes = {name: list(one.shape) for name, one in parameters.items()}
        convention = dataclasses.replace(self.convention, gradients=gradients, parameters=shapes)
        signature, source = _native.Signature(text), _source(self.reference)
        traced = Reference(signature, Adapter(self.reference, convention), source)
        is_elementwise, work = traced.traits(self.dtype)
        definition = {
            "signature": signature.text(),
            "source": source,
            "elementwise": is_elementwise and not parameters,
            "work": work,
            **dataclasses.asdict(convention),
            # A list, since the order of an object's keys is not kept.
            "parameters": list(shapes.items()),
        }
        return _native.traced_operator(json.dumps(definition), traced), convention

    def _signature_of_form(self, backward: bool, parameters: State) -> tuple[str, int]:
        """And how many of its inputs are gradients."""
        tensors = {
            name: f"{axes} {dtype}".rstrip() + (f" < {bound}" if bound else "")
            for name, axes, dtype, bound in self.signature.tensors()
        }
        names = list(tensors)
        inputs, outputs = names[: self.signature.inputs], names[self.signature.inputs :]
        floats = [
            name
            for name, _, dtype, _ in self.signature.tensors()
            if not dtype or DTYPES[dtype].is_floating_point
        ]

        def added(name: str, rest: str) -> str:
            while name in tensors or name in self.signature.choices:
                name += "_"
            tensors[name] = rest
            return name

        def gradients_of(originals: Sequence[str]) -> list[str]:
            return [added("d" + name, tensors[name]) for name in originals] if backward else []

        usual = next((one.dtype for one in parameters.values()), torch.float32)
        weights = [
            added(_word(name), tensor_text("", list(map(str, one.shape)), one.dtype, usual))
            for name, one in parameters.items()
        ]
        given = gradients_of([name for name in outputs if name in floats])
        returned = gradients_of([name for name in inputs if name in floats] + weights)
        if backward and not (given and returned):
            raise ValueError(f"{self.signature.name} has no gradient: it needs a float in and out")
        attributes = re.search(r";.*?(?=\) ->)", self.signature.text())
        text = "{}({}{}) -> {}".format(
            self.signature.name + ("_backward" if backward else ""),
            ", ".join(name + tensors[name] for name in (*inputs, *given, *weights)),
            attributes[0] if attributes else "",
            ", ".join(name + tensors[name] for name in (*outputs, *returned)),
        )
        return text, len(given)
