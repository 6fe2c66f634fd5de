// Every rounded instruction in every mode, against MPFR.
#include <rapidcheck.h>

#include "tests/simulator/support/exact.hpp"
#include "tests/simulator/support/ptx.hpp"
#include "tests/support/catch.hpp"

namespace rounding_test {
namespace {

struct Mode {
  std::string name;
  mpfr_rnd_t mpfr;
};

const std::vector<Mode> modes{
    {".rn", MPFR_RNDN}, {".rz", MPFR_RNDZ}, {".rm", MPFR_RNDD}, {".rp", MPFR_RNDU}};

// Runs of equal bits reach ties, subnormals, zeros and infinities far more often than chance would.
uint64_t pattern_from(rc::Random& random, int bits) {
  uint64_t pattern = random.next();
  for (uint64_t runs = random.next() % 4; runs > 0; --runs) {
    const uint64_t run = ~uint64_t{0} >> random.next() % 64 << random.next() % bits;
    pattern = random.next() % 3 == 0 ? pattern | run : pattern & ~run;
  }
  return pattern & ~uint64_t{0} >> (64 - bits);
}

using Reference = std::function<int(mpfr_ptr, const Operands&, mpfr_rnd_t)>;

void check_instruction(const std::string& ptx, int source_bits, const Format& to, mpfr_rnd_t mode,
                       const Reference& reference) {
  INFO(ptx);
  const Evaluator evaluator(ptx);
  REQUIRE(rc::check(ptx, [&](uint64_t seed) {
    rc::Random random(seed);
    // One full warp and one that is not.
    std::vector<Operands> operands(40);
    for (Operands& triple : operands) {
      for (uint64_t& operand : triple) operand = pattern_from(random, source_bits);
    }
    const Case run;
    const std::vector<uint64_t> results = evaluator(operands);
    for (size_t i = 0; i < operands.size(); ++i) {
      const double correct =
          rounded(to, mode, [&](mpfr_ptr y) { return reference(y, operands[i], mode); });
      if (!identical(to.value_of(results[i]), correct)) {
        RC_FAIL(rc::toString(operands[i]) + " gave " + rc::toString(results[i]));
      }
    }
  }));
}

using Ternary = int (*)(mpfr_ptr, mpfr_srcptr, mpfr_srcptr, mpfr_srcptr, mpfr_rnd_t);

void check_arithmetic(const std::string& mnemonic, int arity, const Format& format,
                      const Mode& mode, Ternary function) {
  std::string ptx = mnemonic + mode.name + "." + format.name + " " + format.reg('d');
  for (int i = 0; i < arity; ++i) ptx += ", " + format.reg(char('a' + i));
  check_instruction(
      ptx + ";", format.bits, format, mode.mpfr, [&](mpfr_ptr y, const Operands& in, mpfr_rnd_t r) {
        return function(y, Exact(format.value_of(in[0])), Exact(format.value_of(in[1])),
                        Exact(format.value_of(in[2])), r);
      });
}

template <auto function>
int of_two(mpfr_ptr y, mpfr_srcptr a, mpfr_srcptr b, mpfr_srcptr /*c*/, mpfr_rnd_t mode) {
  return function(y, a, b, mode);
}

}  // namespace

TEST_CASE("arithmetic is correctly rounded") {
  for (const Format& format : {f16, bf16, f32, f64}) {
    for (const Mode& mode : modes) {
      if (format.bits == 16 && mode.mpfr != MPFR_RNDN) continue;
      check_arithmetic("add", 2, format, mode, of_two<mpfr_add>);
      check_arithmetic("sub", 2, format, mode, of_two<mpfr_sub>);
      check_arithmetic("mul", 2, format, mode, of_two<mpfr_mul>);
      check_arithmetic("fma", 3, format, mode, mpfr_fma);
      if (format.bits == 16) continue;
      check_arithmetic("div", 2, format, mode, of_two<mpfr_div>);
      check_arithmetic("sqrt", 1, format, mode,
                       [](auto y, auto a, auto, auto, auto r) { return mpfr_sqrt(y, a, r); });
      check_arithmetic("rcp", 1, format, mode,
                       [](auto y, auto a, auto, auto, auto r) { return mpfr_ui_div(y, 1, a, r); });
    }
  }
}

TEST_CASE("conversions between float types are correctly rounded") {
  for (const Format& from : {f16, bf16, f32, f64}) {
    for (const Format& to : {f16, bf16, f32, f64}) {
      for (const Mode& mode : modes) {
        const bool widens = to.bits > from.bits;
        if (to.bits == from.bits || (widens && mode.mpfr != MPFR_RNDN)) continue;
        const std::string ptx = "cvt" + (widens ? "" : mode.name) + "." + to.name + "." +
                                from.name + " " + to.reg('d') + ", " + from.reg('a') + ";";
        check_instruction(ptx, from.bits, to, mode.mpfr,
                          [&](mpfr_ptr y, const Operands& in, mpfr_rnd_t r) {
                            return mpfr_set_d(y, from.value_of(in[0]), r);
                          });
      }
    }
  }
}

TEST_CASE("conversions from integers are correctly rounded") {
  for (const Format& to : {f16, bf16, f32, f64}) {
    for (const Mode& mode : modes) {
      const std::string start = "cvt" + mode.name + "." + to.name;
      const auto unsigned_value = [](mpfr_ptr y, const Operands& in, mpfr_rnd_t r) {
        return mpfr_set_uj(y, in[0], r);
      };
      check_instruction(start + ".u32 " + to.reg('d') + ", a32;", 32, to, mode.mpfr,
                        unsigned_value);
      check_instruction(start + ".u64 " + to.reg('d') + ", a64;", 64, to, mode.mpfr,
                        unsigned_value);
      check_instruction(start + ".s64 " + to.reg('d') + ", a64;", 64, to, mode.mpfr,
                        [](mpfr_ptr y, const Operands& in, mpfr_rnd_t r) {
                          return mpfr_set_sj(y, intmax_t(in[0]), r);
                        });
    }
  }
}

TEST_CASE("rounding to an integral value is exact") {
  for (const Format& format : {f16, bf16, f32, f64}) {
    for (const Mode& mode : modes) {
      check_arithmetic("cvt", 1, format, {mode.name + "i." + format.name, mode.mpfr},
                       [](auto y, auto a, auto, auto, auto r) { return mpfr_rint(y, a, r), 0; });
    }
  }
}

}  // namespace rounding_test
