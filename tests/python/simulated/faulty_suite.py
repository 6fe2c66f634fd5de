"""A project's GPU tests, which know nothing of opsweep. test_sim_pytest.py runs them."""

import contextlib
import unittest

import pytest
import torch
from kernels import scale, texture_kernel, total

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture(scope="module")
def x():
    return torch.ones(1000).cuda()


@pytest.fixture
def raced(x):
    return total(x[:512], atomic=False)


def test_overrun(x):
    scale(x, masked=False)


def test_swallowed_overrun(x):
    with contextlib.suppress(RuntimeError):
        scale(x, masked=False)


def test_race(x):
    total(x[:512], atomic=False)


def test_race_in_a_fixture(raced):
    pass


class TestOldStyle(unittest.TestCase):
    def test_race_before_a_skip(self):
        total(torch.ones(512, device="cuda"), atomic=False)
        self.skipTest("too late")

    def test_race_in_a_subtest(self):
        with self.subTest():
            total(torch.ones(512, device="cuda"), atomic=False)


def test_race_after_a_subtest(x, subtests):
    with subtests.test():
        pass
    total(x[:512], atomic=False)


def test_unsimulated_subtest(x, subtests):
    with subtests.test():
        texture_kernel[(1,)](x.clone())


@pytest.mark.xfail(strict=True)
def test_known_race(x):
    total(x[:512], atomic=False)


def test_uninitialised(x):
    torch.testing.assert_close(scale(torch.empty_like(x)), x)


def test_unsimulated(x):
    texture_kernel[(1,)](x.clone())


def test_swallowed_unsimulated(x):
    with contextlib.suppress(RuntimeError):
        texture_kernel[(1,)](x.clone())


def test_correct_after_all_those(x):
    assert torch.equal(scale(x), 2 * x)
    assert total(x[:512]) == 512
