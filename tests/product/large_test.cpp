// The large tier on the simulator, which runs chosen blocks over sparse memory.

#include <fmt/core.h>

#include "tests/support/catch.hpp"
#include "tests/support/product.hpp"

namespace opsweep::test::large_test {
namespace {

using Causes = std::set<std::string>;

// A short period keeps the reference cheap. Each case is two periods past 2^32 elements.
std::string repeated(const char* op, const std::string& pins, std::int64_t period) {
  return fmt::format("{}/f32/dense/1@repeat={}{}", op, (std::int64_t{1} << 32) / period + 2, pins);
}

const std::string relu = repeated("relu", "@shape0=30001", 30001);
const std::string norm = repeated("rms_norm", "@shape0=301x99", 301 * 99);
const std::string norm_gradient = repeated("rms_norm_grad", "@shape0=301x99", 301 * 99);
const std::string product = repeated("matmul", "@shape0=301x35@shape1=35x37", 301 * 35);
const std::string attention =
    repeated("attention", "@shape0=101x2x5x12@shape1=101x2x5x12", 101 * 2 * 5 * 12);

Outcome replay(const std::string& name, const std::string& kernel) {
  return Project().opsweep({"replay", name, "--impl", OPSWEEP_LARGE_FAULTS, "--kernel", kernel});
}

std::string marked_line(const std::string& comment) {
  return line_of("../product/large_faults.cu", comment).substr(2);
}

TEST_CASE("correct kernels pass past 2^32 elements, though most of their blocks are skipped") {
  for (const std::string& name : {relu, norm, norm_gradient, product, attention}) {
    const Outcome outcome = replay(name, "ok_*");
    INFO(outcome.text);
    CHECK(outcome.code == 0);
    for (const Json& kernel : outcome.results["kernels"]) {
      CHECK(kernel["status"] == "pass");
      CHECK(kernel["judged"] > 0);
    }
  }
}

TEST_CASE("each kind of 32-bit index is found on chosen blocks") {
  struct Row {
    const std::string& name;
    const char* kernel;
    const char* cause;
    std::string text;
  };
  const std::string wrapped = "a 32-bit index has wrapped";
  const Row rows[] = {
      {relu, "signed_load", "out_of_bounds", marked_line("loads one")},
      {relu, "signed_store", "out_of_bounds", marked_line("stores one")},
      {relu, "unsigned_load", "wrong_value", "where this is y[42949"},
      {relu, "unsigned_store", "wrong_value", marked_line("stores one")},
      {relu, "unsigned_both", "unwritten_output", "stop at element 4294967295"},
      {relu, "unsigned_before_tail", "unwritten_output", "stop at element 4294967295"},
      {relu, "unsigned_plane", "unwritten_output", "stop at element 4294967295"},
      {relu, "signed_bytes", "out_of_bounds", "at element -"},
      {relu, "unsigned_bytes", "unwritten_output", "stop at element 1073741823"},
      {relu, "capped_without_loop", "unwritten_output", "stop at element 268435455"},
      {relu, "narrow_parameter", "unwritten_output", "the stores rise from block to block"},
      {relu, "narrow_grid", "unwritten_output", "never wrote part of y"},
      {relu, "narrow_loop", "unwritten_output", "1,024 of 1,024 blocks ran"},
      {relu, "narrow_copy", "unwritten_output", "never wrote part of y"},
      {relu, "signed_loop", "out_of_bounds", "at element -2147483648 of input x"},
      {relu, "unsigned_loop", "out_of_bounds", marked_line("loops over all")},
      {relu, "unsigned_wide_loop", "out_of_bounds", wrapped},
      {norm, "unsigned_first_launch", "wrong_value", "where this is y[433"},
      {norm_gradient, "signed_dweight", "out_of_bounds", "in weight_gradient"},
      {norm_gradient, "unsigned_dweight", "out_of_bounds", wrapped},
      {product, "unsigned_product", "wrong_value", "in tiled_product"},
      {attention, "unsigned_attention", "out_of_bounds", "in attend"}};
  for (const Row& row : rows) {
    const Outcome outcome = replay(row.name, row.kernel);
    INFO(outcome.text);
    CHECK(outcome.causes(row.kernel).contains(row.cause));
    CHECK(has(outcome.text, row.text));
  }
}

TEST_CASE("a correct kernel gets no verdict where chosen blocks cannot reach its end") {
  const std::tuple<std::string, const char*, const char*> rows[] = {
      {relu, "unknown_atomics", "did not compute the end of y"},
      {relu, "unknown_order", "did not compute the end of y"},
      {norm, "unknown_on_host", "cudaMemcpyAsync reads what the others would have written"}};
  for (const auto& [name, kernel, reason] : rows) {
    const Outcome outcome = replay(name, kernel);
    INFO(outcome.text);
    CHECK(outcome.code == 3);
    CHECK(outcome.kernel(kernel)["reason_code"] == "unsimulated");
    CHECK(has(outcome.text, reason));
  }
}

TEST_CASE("only the elements that were computed count as judged") {
  // The blocks that run have fewer threads in all than one repeat has elements.
  const Outcome outcome = replay(repeated("relu", "@shape0=1000001", 1000001), "ok_each");
  INFO(outcome.text);
  CHECK(outcome.kernel("ok_each")["judged"] > 10'000);
  CHECK(outcome.kernel("ok_each")["judged"] < 600'000);
  CHECK(outcome.kernel("ok_each")["not_judged"] == 0);
}

TEST_CASE("a pass says that only chosen blocks ran, and which output they left out") {
  const Outcome outcome = replay(norm_gradient, "ok_gradient");
  INFO(outcome.text);
  const Json& kernel = outcome.kernel("ok_gradient");
  CHECK(kernel["blocks_run"] > 0);
  CHECK(kernel["blocks_run"] < kernel["blocks"]);
  CHECK(has(outcome.text, "the simulator ran chosen blocks"));
  CHECK(has(outcome.text, "which was none of dweight"));

  const Outcome in_full = replay("relu/f32/dense/1@repeat=3@shape0=1001", "ok_each");
  CHECK_FALSE(in_full.kernel("ok_each").contains("blocks"));
  CHECK_FALSE(has(in_full.text, "chosen blocks"));
}

TEST_CASE("the large tier finds a 32-bit index on the simulator, and its seed file replays") {
  const Project project;
  const Outcome found =
      project.opsweep({"run", "--large", "--seed", "1", "--impl", OPSWEEP_LARGE_FAULTS, "--kernel",
                       "unsigned_loop", "--kernel", "ok_loop"});
  INFO(found.text);
  CHECK(found.kernel("ok_loop")["status"] == "pass");
  CHECK(found.kernel("ok_loop")["cases"] == 3);
  CHECK(found.causes("unsigned_loop") == Causes{"out_of_bounds"});

  const Outcome again = project.opsweep({"replay", project.seed_files().at(0), "--impl",
                                         OPSWEEP_LARGE_FAULTS, "--kernel", "unsigned_loop"});
  CHECK(again.kernel("unsigned_loop")["findings"][0]["message"] ==
        found.kernel("unsigned_loop")["findings"][0]["message"]);
}

TEST_CASE("lanes that have drifted 2^32 bytes apart are not taken for a wrapped index") {
  const Outcome outcome = Project().opsweep(
      {"replay", "max_pool2d_grad/bf16/dense/59809464570@repeat=5759@shape0=2914x8x4x4"});
  INFO(outcome.text);
  CHECK(outcome.kernel("max_pool2d_grad")["reason_code"] == "unsimulated");
  CHECK(outcome.causes("max_pool2d_grad").empty());
}

TEST_CASE("built-in kernels pass the large tier, or say why they cannot be judged") {
  const Outcome outcome = Project().opsweep({"run", "add", "softmax", "transpose", "cross_entropy",
                                             "--dtype", "f16", "--large", "--seed", "1"});
  INFO(outcome.text);
  for (const char* kernel : {"add", "softmax", "transpose"})
    CHECK(outcome.kernel(kernel)["status"] == "pass");
  CHECK(outcome.kernel("cross_entropy")["status"] == "skipped");
  CHECK(has(outcome.text, "loss depends on the rest"));
}

}  // namespace
}  // namespace opsweep::test::large_test
