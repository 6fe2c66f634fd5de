import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import opsweep


def naive_mod(a, b):
    return a - b * np.floor(a / b)


def test_a_right_function_passes_and_leaves_nothing():
    result = opsweep.check("mod", np.mod, dtype=["f16", np.float32, "i32"], seed=1, cases=50)
    assert (result.seed, result.cases) == (1, 150) and result.judged > 10_000
    assert "pass numpy.remainder (mod, f16)" in str(result)
    assert not list(Path().iterdir())


def test_bf16_and_numpy_scalars():
    opsweep.check("add", np.add, dtype="bf16", seed=1)
    opsweep.check("add", np.add, shape=(), seed=1)
    opsweep.check("sum", np.sum, any_axis=True, seed=1)


def test_a_seed_repeats_a_check(failure_of):
    first, again, other = (failure_of("mod", naive_mod, seed=n, seeds=None) for n in (1, 1, 2))
    assert isinstance(first, AssertionError)
    assert first.findings == again.findings != other.findings
    assert pickle.loads(pickle.dumps(first)).findings == first.findings


def test_the_environment_gives_the_seed(monkeypatch, python):
    script = "print(opsweep.check('add', np.add, cases=5).seed)"
    assert python("a.py", a=script, environment={"OPSWEEP_SEED": "77"}).stdout == "77\n"
    assert "OPSWEEP_SEED must be" in python("a.py", environment={"OPSWEEP_SEED": "x"}).stdout


@pytest.mark.parametrize("seeds", ["seeds", None, 'odd "folder'])
def test_each_replay_line_runs_and_fails_alike(seeds):
    with pytest.raises(opsweep.Failure) as caught:
        opsweep.check("mod", lambda a, b: naive_mod(a, b), seed=1, seeds=seeds, broadcast=True)
    for finding in caught.value.findings:
        assert Path(finding.seed_file).is_file() == (seeds is not None)
        with pytest.raises(opsweep.Failure) as replayed:
            eval(finding.replay)
        assert finding.cause in [one.cause for one in replayed.value.findings]
        opsweep.replay(finding.seed_file or finding.case, np.mod, broadcast=True)


def test_a_recorded_fault_is_tried_first(failure_of):
    def rare(x):
        return np.floor(x) if x.size else np.zeros(1, x.dtype)

    (found,) = failure_of("floor", rare).findings
    (again,) = failure_of("floor", rare, cases=1).findings
    assert again.seed_file == found.seed_file
    opsweep.check("floor", rare, cases=1, seed=11, seeds=None)


@pytest.mark.parametrize("declared", [False, True])
def test_declarations_decide_the_layouts(declared):
    seen = set()

    def add(a, b):
        seen.add("strided" if not a.flags.c_contiguous else "")
        seen.add("unaligned" if a.size and a.ctypes.data % 256 else "")
        seen.add("broadcast" if a.shape != b.shape else "")
        return a + b

    names = ["strided", "unaligned", "broadcast"]
    opsweep.check("add", add, seed=1, **dict.fromkeys(names, declared))
    assert seen == {"", *names * declared}


def test_an_input_can_have_strides_of_0():
    def ignores_strides(dy, x):
        dense = np.lib.stride_tricks.as_strided(dy, strides=x.strides)
        return np.where(x > 0, dense if dy.size == 2 else dy, 0).astype(x.dtype)

    def relu_grad(dy, x):
        seen.add((dy.strides, x.strides))
        return np.where(x > 0, dy, 0).astype(x.dtype)

    seen = set()
    declared = {"finite_inputs": True, "any_zero_sign": True}
    opsweep.check("relu_grad", relu_grad, seed=1, zero_strides=0, **declared)
    assert {(0, 0), (4, 0)} <= {dy for dy, _ in seen}
    assert all(0 not in x for _, x in seen)

    opsweep.check("relu_grad", ignores_strides, seed=1, shape=(2,), **declared)
    with pytest.raises(opsweep.Failure, match=r"with strides \[0\]"):
        opsweep.check("relu_grad", ignores_strides, seed=1, shape=(2,), zero_strides=0, **declared)


def test_production_shapes_are_run_last():
    def last_shapes(count, listed):
        seen = []
        opsweep.check(
            "add",
            lambda a, b: seen.append((a.shape, b.shape)) or a + b,
            seed=1,
            broadcast=True,
            production_shape=listed,
        )
        return list(dict.fromkeys(seen))[-count:]

    assert last_shapes(1, (3, 1001)) == last_shapes(1, [3, 1001]) == [((3, 1001), (3, 1001))]
    assert last_shapes(2, [(7777,), ((5, 999), (999,))]) == [
        ((7777,), (7777,)),
        ((5, 999), (999,)),
    ]
    for wrong in (4096, (3, -1), (3, 1.5), "3x4"):
        with pytest.raises(TypeError, match="production_shape takes"):
            last_shapes(1, wrong)


def test_sizes_can_be_narrowed():
    def sizes(**declared):
        seen = set()
        opsweep.check("floor", lambda x: seen.add(x.shape) or np.floor(x), seed=1, **declared)
        return seen

    assert {shape[-1] % 8 for shape in sizes(multiple_of=8)} == {0}
    assert {shape[0] % 3 for shape in sizes(multiple_of=[(0, 0, 3), (0, -1, 2)])} == {0}
    assert {shape[-1] for shape in sizes(dim=(0, -1, [5, 7]))} == {5, 7}
    assert {len(shape) for shape in sizes(accepts=lambda x: x.ndim == 2)} == {2}
    assert {shape[-1] for shape in sizes(min_dim=(0, -1, 5), max_dim=(0, -1, 6))} == {5, 6}
    assert all(s[-1] == s[-2] > 0 for s in sizes(same_dim=(0, -1, 0, -2), not_empty=True))
    assert sizes(shape=(4, 6)) == {(4, 6)}


def test_a_function_can_fix_an_attribute_and_always_work_in_place():
    def total(x, *, axis):
        assert axis == 0
        return x.sum(axis, dtype=np.float64).astype(x.dtype)

    def add(a, b):
        return np.add(a, b, out=a)

    opsweep.check("sum", total, seed=1, cases=20, fixed_attr=("axis", 0))
    opsweep.check("add", add, seed=1, cases=20, always_in_place=(0, 0))
    with pytest.raises(TypeError, match="fixed_attr takes"):
        opsweep.check("sum", total, fixed_attr=(0, "axis"))


def test_attributes_come_as_keywords_of_their_types():
    seen = set()

    def attention(q, k, v, *, scale, causal):
        seen.add((type(scale), scale, type(causal)))
        raise NotImplementedError

    with pytest.raises(opsweep.Failure):
        opsweep.check("attention", attention, seed=1, cases=3, attrs={"scale": 0.5})
    assert (float, 0.5, bool) in seen


@pytest.mark.parametrize(
    ("function", "advice"),
    [
        (lambda a, b: np.mod(a, b) + np.float32(0), "any_zero_sign=True"),
        (lambda a, b: np.nan_to_num(np.mod(a, b), nan=1, posinf=np.inf, neginf=-np.inf), None),
        (lambda a, b: np.mod(a, b) if a.size else a.max(), "not_empty=True"),
    ],
)
def test_advice_is_python_that_accepts_the_function(failure_of, function, advice):
    (finding,) = failure_of("mod", function).findings
    if advice is None:
        assert finding.accepted_by == ""
        return
    assert finding.accepted_by.startswith(advice) and advice in str(finding)
    opsweep.check("mod", function, seed=11, **eval(f"dict({finding.accepted_by})"))


def test_accuracy_can_be_declared(failure_of):
    def nudged(a, b):
        y = a + b
        return np.where((abs(y) > 1) & (abs(y) < 1e30), np.nextafter(y, y * 2), y)

    assert failure_of("add", nudged).findings[0].accepted_by == "ulps=1"
    opsweep.check("add", nudged, seed=11, ulps=1)
    opsweep.check("add", nudged, seed=11, output_ulps=(0, 1), stochastic_rounding=0)
    opsweep.check("add", nudged, seed=11, output_tolerance=[(0, 1e-6, 1e-40)])
    opsweep.check("add", nudged, seed=11, rtol=1e-6, atol=1e-40)


def test_depth_tightens_a_sums_bound(failure_of):
    def in_order(x, axis):
        return np.cumsum(x, axis)[..., -1]

    opsweep.check("sum", in_order, shape=(4, 3000), seed=11, depth=lambda n: n)
    failure_of("sum", in_order, shape=(4, 3000), depth=lambda n: 1)


def test_results_that_vary(failure_of):
    calls = iter(range(10**9))

    def varies(x):
        y = np.exp(x.astype(np.float64)).astype(x.dtype)
        return np.where((y > 1) & (y < 9) & (next(calls) % 2 == 0), np.nextafter(y, y + 1), y)

    opsweep.check("exp", varies, seed=1)
    assert failure_of("exp", varies, deterministic=True).findings[0].cause == "nondeterministic"


def test_inputs_outlive_the_call():
    kept = []
    opsweep.check("floor", lambda x: kept.append((x, x.tobytes())) or np.floor(x), seed=1)
    assert all(array.tobytes() == was for array, was in kept)


def test_out_is_gated(failure_of, python):
    opsweep.check("add", np.add, seed=1, out="good")
    failure_of("mod", naive_mod, out="bad")
    assert json.loads(Path("good/results.json").read_text())["device"]["kind"] == "cpu"
    assert python("-m", "opsweep", "gate", "good").returncode == 0
    assert python("-m", "opsweep", "gate", "good", "bad").returncode == 1
    for devices, code in (["cpu"], 0), (["cuda"], 1):
        Path("policy.json").write_text(json.dumps({"devices": devices}))
        assert python("-m", "opsweep", "gate", "good", "--policy", "policy.json").returncode == code
    report = python("-m", "opsweep", "report", "bad").stdout
    assert "the CPU" in report and "opsweep.replay(" in report and "saved arrays" not in report


def test_assert_matches():
    x = np.linspace(-3, 3, 12, dtype=np.float32).reshape(3, 4)
    assert opsweep.assert_matches("add", [x, x[0]], x + x[0]).judged == 12
    opsweep.assert_matches("sum", x.T, x.T.sum(0), axis=0)
    opsweep.assert_matches("cast", x.astype(">f4"), x.astype(np.float16))
    wrong = x + x
    wrong[2, 1] += 1e-3
    with pytest.raises(opsweep.Failure) as caught:
        opsweep.assert_matches("add", (x, x), wrong)
    assert [(one.cause, one.index) for one in caught.value.findings] == [("wrong_value", (2, 1))]
    opsweep.assert_matches("add", (x, x), wrong, atol=2e-3)


def test_a_symptom_is_noted_once(failure_of):
    assert str(failure_of("add", np.subtract)).count("it also shows as special_value") == 1


def test_a_replay_line_has_only_what_matters(failure_of):
    failure = failure_of("add", np.subtract, broadcast=False, strided=True, ulps=0)
    assert failure.findings[0].replay.endswith('library="numpy", strided=True, ulps=0)')


def test_case_names_have_no_schedule(failure_of):
    def late(x):
        calls.append(None)
        return np.floor(x) if len(calls) < 100 else x

    calls = []
    for seed in range(8):
        calls.clear()
        failure = failure_of("floor", late, seed=seed, seeds=None, fail_fast=True, isolate=False)
        assert "@schedule" not in failure.findings[0].case


@pytest.mark.parametrize(
    ("declaration", "objection"),
    [
        ({"finite_inputs": True}, "finite_inputs=True rules out its values"),
        ({"multiple_of": 2}, r"multiple_of= rules out shape \[3\]"),
        ({"accepts": lambda a, b: a.size > 3}, "its accepts=fn predicate refuses"),
    ],
)
def test_arrays_outside_what_was_declared_get_no_verdict_as_in_compare(declaration, objection):
    x = np.array([1, 2, np.inf], np.float32)
    with pytest.raises(opsweep.NoVerdict, match=objection) as caught:
        opsweep.assert_matches("add", [x, x], x + x, **declaration)
    assert caught.value.reason_code == "not_applicable"
    y = np.ones(4, np.float32)
    assert opsweep.assert_matches("add", [y, y], y + y, **declaration).judged == 4


def test_fail_fast_stops_at_the_first_failing_case(failure_of):
    (finding,) = failure_of("add", np.subtract, dtype=["f32", "f64"], fail_fast=True).findings
    assert (finding.count, finding.dtype, finding.shrunk_elements) == (1, "f32", 1)
    assert opsweep.check("add", np.add, cases=20, fail_fast=True).cases >= 20


def test_a_users_words_are_not_respelled(failure_of):
    def refuses(x):
        raise ValueError("the kernel wants --shape and .ulps(2)")

    failure = failure_of("floor", refuses, name="the kernel .strided()", cases=3)
    assert "the kernel wants --shape and .ulps(2)" in failure.findings[0].message
    assert "the kernel .strided()" in str(failure)
