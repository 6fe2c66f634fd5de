#include <rapidcheck.h>

#include "core/case_name.hpp"
#include "core/declarations.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/oracle.hpp"

namespace opsweep::test::core_test {
namespace {

using Kind = Declaration::Kind;

TEST_CASE("Philox gives its authors' known answer") {
  const auto block = Key(0).block(0, 0);
  CHECK(std::vector(block.v, block.v + 4) ==
        std::vector<std::uint32_t>{0x5f6fb709, 0x0d893f64, 0x4f121f81, 0x4f730a48});
}

TEST_CASE("every 16-bit number survives a trip through double and through its decimal") {
  for (const DType dtype : {DType::f16, DType::bf16}) {
    const Format& format = format_of(dtype);
    int wrong = 0;
    for (Bits bits = 0; bits < 65536; ++bits) {
      if (format.magnitude(bits) > format.infinity_bits()) {
        wrong += std::isnan(format.to_double(bits)) ? 0 : 1;
        continue;
      }
      wrong += format.from_double(format.to_double(bits)) == bits ? 0 : 1;
      wrong += format.from_double(std::stod(decimal(dtype, bits))) == bits ? 0 : 1;
    }
    CHECK(wrong == 0);
  }
  CHECK(format_of(DType::f16).to_double(0x7bff) == 65504);
  CHECK(format_of(DType::f16).to_double(1) == 0x1p-24);
}

TEST_CASE("rounding to a dtype agrees with MPFR at ties, subnormals and overflow") {
  REQUIRE(rc::check([](std::uint64_t seed) {
    Random random{Key(seed)};
    for (int i = 0; i < 200; ++i) {
      const Format& format = format_of(random.pick(floats));
      const auto digits = static_cast<double>(random.bits(std::min(format.precision + 2, 53)));
      const int least = format.min_exponent() - 2 * format.precision - 2;
      const double tie =
          std::ldexp(digits, static_cast<int>(random.between(least, format.max_exponent)));
      for (const double x : {tie, -tie, std::nextafter(tie, 0), std::nextafter(tie, infinity)}) {
        RC_ASSERT(identical(format.round(x), Big(x).rounded(format)));
      }
    }
  }));
}

TEST_CASE("a case's name is read in any order and written sorted") {
  const std::string sorted =
      "mod/f32/near_step/18446744073709551615@in_place=0-1@shape0=3x4@strided=1";
  CHECK(case_named("mod/F32/near_step/18446744073709551615@strided=1@shape0=3X4@in_place=0-1")
            .text() == sorted);
  CHECK(case_named("mod/f32/wide/1@strided=1@schedule=7").text() ==
        "mod/f32/wide/1@schedule=7@strided=1");
  CHECK(case_named("floor/f16/wide/0@shape0=scalar").overrides.shapes.at(0).empty());
}

TEST_CASE("a malformed case name is refused with its cause") {
  const std::vector<std::pair<std::string, std::string>> rows{
      {"mod/f32/near_step", "OPERATOR/DTYPE/FAMILY/SEED"},
      {"mdo/f32/near_step/1", "did you mean 'mod'"},
      {"mod/f23/near_step/1", "did you mean 'f32'"},
      {"floor/i32/dense/1", "floor has no dtype i32"},
      {"mod/f32/nearstep/1", "did you mean 'near_step'"},
      {"mod/i32/decimal/1", "unknown input family"},
      {"mod/f32/dense/-1", "whole number"},
      {"mod/f32/dense/18446744073709551616", "whole number"},
      {"mod/f32/dense/1@stridd=1", "did you mean 'strided'"},
      {"mod/f32/dense/1@schedule=random", "@schedule"},
      {"mod/f32/dense/1@strided=0", "leave it out"},
      {"mod/f32/dense/1@finite=1@finite=1", "twice"},
      {"mod/f32/dense/1@shape0=3x", "not a shape"},
      {"mod/f32/dense/1@shape0=4294967296x4294967296", "past the limit"},
      {"mod/f32/dense/1@shape0=1x1x1x1x1x1x1x1x1", "the limit is 8"}};
  for (const auto& row : rows) {
    const std::string message = message_of<BadInput>([&] { case_named(row.first); });
    INFO(row.first << ": " << message);
    CHECK(has(message, row.second));
  }
}

TEST_CASE("shapes broadcast as NumPy's do") {
  CHECK(broadcast_space({{3, 1, 5}, {4, 1}}).extents == Shape{3, 4, 5});
  CHECK(broadcast_space({{1}, {0, 1}}).extents == Shape{0, 1});
  CHECK(has(message_of<BadInput>([] { broadcast_space({{2, 3}, {2}}); }), "sizes 3 and 2"));
  CHECK(has(message_of<BadInput>([] {
              built_in_catalogue().find("mul_grad").space({{3}, {2, 3}, {3}}, {});
            }),
            "dy must have the shape"));
}

TEST_CASE("a declaration that makes no sense is refused by name") {
  const auto refusal = [](const std::vector<Declaration>& declared) {
    return message_of<BadInput>(
        [&] { return Declarations(declared, built_in_catalogue().find("add")); });
  };
  CHECK(refusal({{Kind::dim, {1, -1, 768, 1024}}, {Kind::accumulates, {}, "f16"}}).empty());
  CHECK(
      has(refusal({{Kind::multiple_of, {2, -1, 4}}}), ".multiple_of(2, -1, 4): the input must be"));
  CHECK(has(refusal({{Kind::multiple_of, {0, -1, 0}}}), "the multiple must be"));
  CHECK(has(refusal({{Kind::tolerance, {not_a_number, 0}}}), "finite"));
  CHECK(has(refusal({{Kind::accumulates, {}, "i32"}}), "floating"));
  CHECK(has(refusal({{Kind::ulps, {1}}, {Kind::tolerance, {0, 0}}}), "not both"));
  CHECK(has(refusal({Declaration::from_parts("from_the_future", {}, "")}), "newer"));
}

TEST_CASE("text from a plugin is made safe for a terminal, a shell and a file name") {
  CHECK(printable("a\x1b[31m\n") == "a\\x1b[31m\n");
  CHECK(shell_word("mod/f32/wide/1@strided=1") == "mod/f32/wide/1@strided=1");
  CHECK(shell_word("it's $HOME") == "'it'\\''s $HOME'");
  CHECK(file_word("../a b<T>") == "___a_b_T_");
}

}  // namespace
}  // namespace opsweep::test::core_test
