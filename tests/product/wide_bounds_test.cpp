// A pass must rest on bounds that a wrong result would have broken, and on hard values.
#include "tests/support/cases.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/product.hpp"

namespace opsweep::test::wide_bounds_test {
namespace {

Outcome sweep(const std::string& kernel, const Words& more = {}) {
  Words words{"run", "--impl", OPSWEEP_WIDE_BOUNDS, "--kernel", kernel};
  words.insert(words.end(), more.begin(), more.end());
  return Project().opsweep(words);
}

TEST_CASE("faults inside the worst-case bound, or behind hard values, are found") {
  for (const auto& [kernel, cause] : {std::pair("sample_variance", "wrong_value"),
                                      {"half_sample_variance", "wrong_value"},
                                      {"keeps_old_total", "wrong_value"},
                                      {"sums_in_half", "special_value"},
                                      {"rounds_the_sum", "wrong_value"},
                                      {"multiplies_by_mask", "special_value"},
                                      {"wrong_nibble", "wrong_value"}}) {
    for (const char* seed : {"1", "2", "3"}) {
      const Outcome outcome = sweep(kernel, {"--seed", seed, "--fail-fast"});
      INFO(outcome.text);
      CHECK(outcome.causes(kernel).contains(cause));
    }
  }
  const Outcome correct = sweep("*_ok", {"--seed", "1"});
  INFO(correct.text);
  CHECK(correct.code == 0);
}

TEST_CASE("a rounded log-sum-exp is advised its declaration, which accepts it") {
  CHECK(has(sweep("rounds_the_sum", {"--seed", "1"}).text, "declare .rounded_logsumexp()"));
  CHECK(sweep("rounds_the_sum", {"--seed", "1", "--declare", "rounded_logsumexp"}).code == 0);
}

TEST_CASE("an output whose bound accepts zeros gives no verdict, beside one that is judged") {
  const Words words{"run", "mul_grad", "--dtype", "f32", "--cases", "20", "--family", "dense"};
  const auto with = [&](const char* declaration) {
    Words all = words;
    all.insert(all.end(), {"--declare", declaration});
    return Project().opsweep(all);
  };
  CHECK(with("output_tolerance(1, 1e-3, 1e-5)").code == 0);
  const Outcome outcome = with("output_tolerance(1, 0, 1e9)");
  INFO(outcome.text);
  CHECK(outcome.code == 3);
  CHECK(outcome.kernel("mul_grad")["reason_code"] == "bound_too_wide");
  CHECK(has(outcome.text, "of the elements of db were not judged, since the bound would accept"));
}

}  // namespace
}  // namespace opsweep::test::wide_bounds_test
