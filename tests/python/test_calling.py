"""What goes wrong around the call of a function is not a verdict on it."""

import numpy as np
import pytest
import torch

import opsweep


def compiled_softmax(wrong_in):
    def backend(graph, example):
        if any(getattr(x, "dtype", None) == wrong_in for x in example):
            return lambda *inputs: [2 * y for y in graph(*inputs)]
        return graph

    return torch.compile(lambda x, axis: x.softmax(axis), backend=backend)


def test_a_compiled_function_is_not_checked_as_its_eager_self(failure_of):
    function = compiled_softmax(wrong_in=torch.bfloat16)
    limit = torch._dynamo.config.cache_size_limit
    for rank in range(1, limit + 3):
        function(torch.ones([2] * rank), -1)
    options = {"library": "torch", "dtype": ["f32", "bf16"], "cases": 40, "seeds": None}
    assert {one.dtype for one in failure_of("softmax", function, **options).findings} == {"bf16"}
    assert torch._dynamo.config.cache_size_limit == limit
    opsweep.check("softmax", compiled_softmax(wrong_in=torch.float64), seed=11, **options)


@pytest.mark.parametrize("function", [lambda x: x, lambda x, axis, more: x, np.exp, abs])
def test_a_function_that_cannot_take_the_attributes_is_a_wrong_call(function, tmp_path):
    with pytest.raises(TypeError, match="as `lambda x0, axis: ...` does"):
        opsweep.check("softmax", function)
    assert not (tmp_path / "seeds").exists()


def test_a_type_error_inside_the_function_is_still_a_finding(failure_of):
    found = failure_of("softmax", lambda x, axis: (lambda: x)(axis), cases=5)
    assert [one.cause for one in found.findings] == ["launch_error"]


def test_a_changed_input_is_offered_the_declaration_that_allows_it(failure_of):
    def add(a, b):
        return np.add(a, b, out=b)

    assert "pass in_place=(0, 1)" in str(failure_of("add", add, cases=20))
    opsweep.check("add", add, cases=20, seed=11, in_place=(0, 1))


class OnDevice:
    """As a GPU library's array, which gives host memory only when it is asked for a copy."""

    def __init__(self, values, copies=True):
        self.values, self.copies = np.asarray(values), copies

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, *, dl_device=None, **options):
        if dl_device != (1, 0) or not self.copies:
            raise BufferError("it is on a GPU")
        return self.values.__dlpack__(**options)


def test_another_librarys_gpu_array_is_read_through_dlpack(failure_of):
    opsweep.check("add", lambda a, b: OnDevice(a + b), seed=1, cases=20)
    assert failure_of("add", lambda a, b: OnDevice(a - b)).findings[0].cause == "wrong_value"
    with pytest.raises(opsweep.NoVerdict, match="cannot read a OnDevice through DLPack"):
        opsweep.check("add", lambda a, b: OnDevice(a + b, copies=False))
