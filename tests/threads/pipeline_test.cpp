// A sweep's threads: jobs that run batches, and helpers that generate ahead and judge behind.
#include "reports/results_json.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/requests.hpp"

namespace opsweep::test {
namespace {

Request pipelined(int jobs) {
  Request request = sweep_of({"add", "sub", "mul"}, {.is_isolated = true});
  request.settings.cases = 150;
  request.settings.jobs = jobs;
  return request;
}

std::string without_times(Results results) {
  results.started.clear();
  results.seconds = 0;
  for (KernelResult& kernel : results.kernels) kernel.seconds = {};
  return results_json(results);
}

TEST_CASE("a pipelined sweep gives the same results on any number of threads") {
  const Results serial = results_of(pipelined(1));
  CHECK(serial.kernels.at(0).status == Status::pass);
  CHECK(serial.kernels.at(1).status == Status::fail);
  for (const int jobs : {2, 8})
    CHECK(without_times(results_of(pipelined(jobs))) == without_times(serial));
}

TEST_CASE("threads that stop at the first failure keep it") {
  Request request = pipelined(8);
  request.settings.fail_fast = true;
  const Results results = results_of(request);
  CHECK(exit_code(results) == exit_findings);
  for (const KernelResult& kernel : results.kernels) {
    CHECK(kernel.failed_cases <= 1);
    if (kernel.status == Status::pass) CHECK(kernel.cases == 150);
  }
}

}  // namespace
}  // namespace opsweep::test
