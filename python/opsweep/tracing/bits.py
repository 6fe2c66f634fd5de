"""ATen's bitwise operators on integers, as arithmetic. Those on bool are in elementwise.py."""

from collections.abc import Callable

from .elementwise import floor_divide, remainder
from .graph import Graph, Refusal, lowers
from .value import Operand, Value

_MOST_BITS = 32


def _width(g: Graph) -> int:
    return (g.integers.stop - g.integers.start).bit_length() - 1


def _wrapped(g: Graph, x: Value) -> Value:
    """An i64 is left as it is, since it is not judged past 2^53."""
    least = g.integers.start
    return x if _width(g) > _MOST_BITS else remainder(g, x - least, 2 ** _width(g)) + least


def _power_of_two(g: Graph, places: Operand) -> Operand:
    return g.apply("power", 2, places) if isinstance(places, Value) else 2**places


@lowers("bitwise_and")
def common_bits(g: Graph, a: Value, b: Operand) -> Value:
    if isinstance(b, int) and b >= 0 and b & (b + 1) == 0:
        return remainder(g, a, b + 1)
    if _width(g) > _MOST_BITS:
        raise Refusal("uses a bitwise operator on i64, other than a shift or a mask of low bits")

    def bit(x: Operand, place: int) -> Value:
        return remainder(g, floor_divide(g, x, 2**place), 2)

    total = g.constant(0)
    for place in range(_width(g)):
        total += bit(a, place) * bit(b, place) * 2**place
    return _wrapped(g, total)


def _from_common_bits(times: int) -> Callable[..., Value]:
    return lambda g, a, b: a + b - common_bits(g, a, b) * times


lowers("bitwise_or")(_from_common_bits(1))
lowers("bitwise_xor")(_from_common_bits(2))
lowers("bitwise_not")(lambda g, x: _wrapped(g, -1 - x))
lowers("__rshift__", "bitwise_right_shift")(lambda g, x, n: floor_divide(g, x, _power_of_two(g, n)))
lowers("__lshift__", "bitwise_left_shift")(lambda g, x, n: _wrapped(g, x * _power_of_two(g, n)))
