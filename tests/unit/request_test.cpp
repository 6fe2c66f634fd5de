// Requests, on every kind of target and stop rule.
#include "harness/request/request.hpp"
#include "reference/user/user_operator.hpp"
#include "reports/results_json.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/requests.hpp"

namespace opsweep::test::request_test {
namespace {

TEST_CASE("a request runs every case of every kernel") {
  const Results results = results_of(sweep_of({"sub", "add"}));
  CHECK(results.complete);
  CHECK(results.kernels.at(0).status == Status::fail);
  CHECK(results.kernels.at(0).cases == 20);
  CHECK(results.kernels.at(1).status == Status::pass);
}

TEST_CASE("a request can stop at the first failure, which is still shrunk") {
  Request request = sweep_of({"add", "sub", "mul"});
  request.settings.fail_fast = true;
  const Results results = results_of(request);
  CHECK(results.kernels.at(0).status == Status::pass);
  CHECK(results.kernels.at(1).failed_cases == 1);
  CHECK(results.kernels.at(1).findings.at(0).shrunk_elements == 1);
  CHECK(results.kernels.at(2).cases == 0);
  CHECK(results.kernels.at(2).reason_code == Reason::interrupted);
  CHECK(results.unfinished == "stopped at the first failure");
  CHECK(exit_code(results) == exit_findings);
}

TEST_CASE("a kernel whose last case is its first failure was not cut short") {
  Request request = sweep_of({"sub"});
  request.settings.fail_fast = true;
  request.settings.cases = 1;
  const KernelResult kernel = results_of(request).kernels.at(0);
  CHECK(kernel.status == Status::fail);
  CHECK(kernel.reason_code.empty());
}

TEST_CASE("stopping at the first failure changes nothing where there is none") {
  Request request = sweep_of({"add"});
  request.settings.fail_fast = true;
  const Results results = results_of(request);
  CHECK(results.kernels.at(0).cases == 20);
  CHECK(exit_code(results) == exit_passed);
}

TEST_CASE("a target that no kernel serves is no pass") {
  Request request = sweep_of({"add"});
  request.targets.push_back({"mod", built_in_catalogue().match("mod")});
  const Results results = results_of(request);
  CHECK(results.kernels.at(1).op == "mod");
  CHECK(results.kernels.at(1).reason_code == Reason::no_kernel);
  CHECK(exit_code(results) == exit_no_verdict);
}

TEST_CASE("an operator that is added to one catalogue is in no other") {
  const auto own = [](const char* signature) {
    return reference::user_operator(signature, "rw", "my.cu:1", {});
  };
  Catalogue mine = built_in_catalogue();
  mine.add(own("add(a) -> y"));
  mine.add(own("mine(a) -> y"));
  CHECK(mine.find("add").inputs.size() == 1);
  CHECK(mine.match("mi?e").size() == 1);
  CHECK(built_in_catalogue().find("add").inputs.size() == 2);
  CHECK(built_in_catalogue().named("mine") == nullptr);
}

TEST_CASE("given outputs are held to their declarations, in either spelling") {
  const auto compare = [](double got, const char* declared) {
    Case c = case_of("add", DType::f32, {infinity, 1});
    const Declarations declarations(parse_declarations({declared}), *c.op);
    return results_of(compare_request(
        "y", c, declarations, std::make_shared<FixedOutputs>(Arrays{array_of(DType::f32, {got})})));
  };
  CHECK(exit_code(compare(infinity, "ulps(1)")) == exit_passed);
  CHECK(exit_code(compare(1, "ulps(1)")) == exit_findings);

  const Results outside = compare(1, "finite_inputs");
  CHECK(exit_code(outside) == exit_no_verdict);
  CHECK(has(results_json(outside), ".finite_inputs() rules out"));
  const std::string python = results_json(outside, Spelling::python);
  CHECK(has(python, "finite_inputs=True rules out"));
  CHECK(parse_results(python).kernels.at(0).declarations == outside.kernels.at(0).declarations);
}

}  // namespace
}  // namespace opsweep::test::request_test
