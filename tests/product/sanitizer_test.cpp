// --sanitize against a script that stands in for compute-sanitizer, around workers on the
// simulator.
#include "tests/support/bench.hpp"
#include "tests/support/catch.hpp"

namespace opsweep::test {
namespace {

// Like the real tool, it exits with 0 on findings unless it is given --error-exitcode.
constexpr const char* mock = R"sh(#!/bin/sh
code=0
while [ "${1#--}" != "$1" ]; do
  case $1 in --tool) tool=$2 ;; --log-file) log=$2 ;; --error-exitcode) code=$2 ;; esac
  shift 2
done
say() { printf '========= %s\n' "$@" >>"$log"; }
clean() {
  [ "$tool" = racecheck ] || { say 'ERROR SUMMARY: 0 errors' && exit; }
  say 'RACECHECK SUMMARY: 0 hazards displayed (0 errors, 0 warnings)' && exit
}
echo "$tool" >>"$0.tools"
say COMPUTE-SANITIZER
)sh";

struct Sanitized {
  Scratch folder;
  KernelResult result;

  explicit Sanitized(const std::string& behaviour) {
    Bench bench({faults_plugin});
    bench.device.sanitizer = folder.write("compute-sanitizer", mock + behaviour);
    std::filesystem::permissions(bench.device.sanitizer, std::filesystem::perms::owner_all);
    result = bench.sweep("jax_40028_ok", 8);
  }
};

TEST_CASE("a kernel passes once each of the four tools has vouched for it") {
  const Sanitized run("\"$@\"; clean");
  INFO(run.result.reason.text());
  CHECK(run.result.status == Status::pass);
  CHECK(read_file(run.folder / "compute-sanitizer.tools") ==
        "memcheck\nsynccheck\nracecheck\ninitcheck\n");
}

TEST_CASE("a tool's report becomes a finding with its lines and a case") {
  const Sanitized run(R"sh("$@"
    [ "$tool" = racecheck ] || clean
    say 'Error: Race reported between Write access at sum(float *)+0x70 in tree.cu:12' \
      '    and Read access at sum(float *)+0xb0 in tree.cu:15 [8 hazards]' \
      'RACECHECK SUMMARY: 1 hazard displayed (1 error, 0 warnings)'
    exit "$code")sh");
  CHECK(run.result.status == Status::fail);
  REQUIRE(run.result.findings.size() == 1);
  const Finding& finding = run.result.findings[0];
  CHECK(finding.cause == Cause::race);
  CHECK(finding.sanitizer == "racecheck");
  CHECK(finding.source == "tree.cu:12 in sum");
  CHECK(finding.other_source == "tree.cu:15");
  CHECK(finding.case_name.starts_with("mod/f32/"));
}

TEST_CASE("a tool that failed is no clean run") {
  const std::vector<std::pair<std::string, std::string>> rows{
      {"\"$@\"", "it wrote no summary"},
      {"\"$@\"; (clean); exit 9", "exit code 9"},
      {"clean", "did not load"},
      {"say 'Error: Device not supported'; \"$@\"; clean", "Device not supported"}};
  for (const auto& [behaviour, reason] : rows) {
    const KernelResult result = Sanitized(behaviour).result;
    INFO(behaviour << ": " << result.reason.text());
    CHECK(result.status == Status::error);
    CHECK(result.reason_code == Reason::sanitizer_failed);
    CHECK(has(result.reason.text(), reason));
  }
}

TEST_CASE("a tool that is missing is no verdict") {
  const Scratch folder;
  const std::string tool = folder.write("cuda/compute-sanitizer", "");
  const auto find = [&] { return find_sanitizer(folder / "bin", folder / "cuda/nvcc"); };
  CHECK(has(message_of<NoVerdict>(find), "neither in PATH nor beside nvcc"));
  std::filesystem::permissions(tool, std::filesystem::perms::owner_all);
  CHECK(find() == tool);
}

}  // namespace
}  // namespace opsweep::test
