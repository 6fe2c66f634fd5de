#include "tests/support/catch.hpp"
#include "tests/support/product.hpp"

namespace opsweep::test {
namespace {

TEST_CASE("work on the wrong stream is caught though every value is right, and replays") {
  for (const auto& [kernel, words] : {std::pair("cudnn_frontend_483", "on the default stream"),
                                      {"unjoined_stream", "the caller's later work"},
                                      {"stray_fill", "byte 0 of scratch"}}) {
    const Project project;
    const Outcome outcome = project.sweep(kernel);
    INFO(outcome.text);
    REQUIRE(outcome.causes(kernel) == std::set<std::string>{"wrong_stream"});
    CHECK(has(outcome.results.dump(), words));
    const Outcome replayed = project.shell(outcome.kernel(kernel)["findings"].at(0)["replay"]);
    CHECK(replayed.causes(kernel) == outcome.causes(kernel));
  }
}

}  // namespace
}  // namespace opsweep::test
