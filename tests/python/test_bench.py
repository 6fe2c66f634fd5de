"""That scripts/bench computes its figures rightly, and that its peers are real tests."""

import math

import numpy as np
import pytest
from speed import founding, peers
from speed.figures import Spread, interleave, ratio
from speed.program import Run
from speed.work import INPUTS, ROUND

import opsweep


def test_a_ratio_is_to_the_faster_peer_of_the_same_repeat():
    assert ratio([10, 40, 90], [5, 1, 10], [2, 10, 9]) == Spread(median=4, least=2, most=9)
    with pytest.raises(ValueError):
        ratio([1, 2], [1])


def test_a_figure_is_its_median_and_range():
    spread = Spread.of([1234, 0.5, 3])
    assert str(spread) == "3.00 (0.500 to 1,234)"


def test_measures_take_turns_at_going_first_and_keep_their_own_figures():
    order = []
    figures = interleave(
        2, lambda seed: order.append("a") or seed, lambda seed: order.append("b") or -seed
    )
    assert order == ["a", "b", "b", "a"]
    assert figures == [[1, 2], [-1, -2]]


def test_our_rate_counts_generating_and_checking_but_not_the_kernel():
    kernel = {"elements": 600, "seconds": {"generate": 1, "kernel": 50, "check": 2}}
    assert Run(99, "", {"kernels": [kernel]}).host_rate() == 200


@pytest.mark.parametrize("op", ROUND)
def test_a_round_is_the_period_of_the_families(op):
    def family_of(number):
        """A function that fails from this case on names it."""
        seen = []

        def function(*inputs, **_attributes):
            if seen[-1:] != [bits := b"".join(x.tobytes() for x in inputs)]:  # not a rerun
                seen.append(bits)
            if len(seen) > number:
                raise NotImplementedError
            return peers.NumPy.functions[op](*(x.astype(float) for x in inputs)).astype(np.float32)

        options = {"shape": [(4, 4)] * INPUTS[op], "seed": 1, "seeds": None, "fail_fast": True}
        with pytest.raises(opsweep.Failure) as caught:
            opsweep.check(op, function, isolate=False, **options)
        return caught.value.findings[0].case.split("/")[2]

    families = [family_of(number) for number in range(48)]
    periods = [n for n in range(1, 24) if families[n:] == families[:-n]]
    assert periods[0] == ROUND[op]


@pytest.mark.parametrize("op", INPUTS)
@pytest.mark.parametrize("kind", peers.PEERS)
def test_a_peer_passes_a_right_result_and_rejects_one_wrong_element(kind, op):
    peer = kind(1)
    inputs = [peer.draw((32, 32)) for _ in range(INPUTS[op])]
    got = peer.functions[op](*inputs)
    assert str(got.dtype).endswith("float32")
    peer.check(op, inputs, got)
    for wrong in (float(got[-1, -1]) * 1.001 + 1e-4, math.nan):
        got[-1, -1] = wrong
        with pytest.raises(AssertionError):
            peer.check(op, inputs, got)


@pytest.mark.parametrize("kind", peers.PEERS)
def test_a_peer_sees_the_founding_fault_in_mxnets_pair_and_not_beside_it(kind):
    peer = kind(1)

    def passes(a):
        inputs = [peer.draw((1,)) * 0 + float.fromhex(x) for x in ("1", a, "0x1.6669f8p-8")]
        return founding.passes(peer, inputs, peer.functions["mod_grad"])

    assert not passes("0x1.a6d102p-1")
    assert passes("0x1.a6d104p-1")


@pytest.mark.parametrize("kind", peers.PEERS)
def test_only_rounded_doubles_show_a_peer_the_fault(kind):
    def all_pass(rounded):
        peer = kind(1)
        return all(founding.random_test(peer, rounded, 1 << 16) for _ in range(500))

    with np.errstate(all="ignore"):
        assert not all_pass(rounded=True)
        assert all_pass(rounded=False)


@pytest.mark.parametrize("size", [1, 450])
def test_hypothesis_stops_at_a_failure_or_at_its_limit(size):
    def right(*inputs):
        return founding.FAULTY(*(x.astype(float) for x in inputs)).astype(np.float32)

    assert math.isfinite(founding.by_hypothesis(size, lambda dy, a, b: dy, math.inf, 1))
    assert founding.by_hypothesis(size, right, 0, 1) == math.inf


def test_searches_that_found_nothing_count_against_the_median():
    assert founding.outcome([math.inf] * 2, 3) == ("0 of 2", "not found in 3 s")
    assert founding.outcome([0.5, math.inf, math.inf], 3) == (
        "1 of 3",
        "over 3,000 (500 to over 3,000)",
    )
