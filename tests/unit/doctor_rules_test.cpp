#include <cerrno>

#include "core/error.hpp"
#include "harness/doctor/blame.hpp"
#include "harness/doctor/numa.hpp"
#include "harness/doctor/toolkit.hpp"
#include "harness/system/installation.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/catch.hpp"

namespace doctor_rules_test {

using namespace opsweep;
using namespace opsweep::doctor;
using namespace opsweep::test;

namespace {

DeviceCode machine(int architecture, char suffix = 0) { return {false, architecture, suffix}; }
DeviceCode ptx(int architecture, int version = 8000, char suffix = 0) {
  return {true, architecture, suffix, version};
}

// The mismatch's code, or "".
std::string fit(const std::vector<DeviceCode>& images, const CodeTarget& target) {
  const auto mismatch = find_arch_mismatch({{"", images}}, target);
  return mismatch ? name_of(mismatch->code) : "";
}

}  // namespace

TEST_CASE("machine code runs within its generation, and PTX on anything later") {
  const std::pair<DeviceCode, int> fitting[] = {
      {machine(80), 86},      {machine(70), 75},        {machine(62), 62}, {ptx(52), 70},
      {machine(90, 'a'), 90}, {machine(100, 'f'), 103}, {ptx(60), 62},     {machine(101), 110}};
  for (const auto& [image, device] : fitting) CHECK(fit({image}, {device}).empty());
  const std::pair<DeviceCode, int> unfitting[] = {
      {machine(52), 70},         {machine(86), 80},        {machine(61), 62},
      {machine(80), 87},         {machine(87), 89},        {ptx(75), 62},
      {ptx(90, 8000, 'a'), 100}, {machine(100, 'a'), 103}, {ptx(100, 8080, 'f'), 120}};
  for (const auto& [image, device] : unfitting) CHECK(fit({image}, {device}) == "missing_arch");
}

TEST_CASE("PTX needs a driver of its own release, and machine code does not") {
  CHECK(fit({ptx(80, 8070)}, {90, 12040}) == "ptx_too_new");
  CHECK(fit({ptx(80, 8070)}, {90, 12080}).empty());
  CHECK(fit({ptx(80, 8050)}, {90, 12050}).empty());
  CHECK(fit({ptx(75, 9000)}, {90, 12090}) == "ptx_too_new");
  CHECK(fit({ptx(80, 8070), machine(90)}, {90, 12040}).empty());
  CHECK(fit({ptx(80, 8070), machine(80)}, {90, 12040}) == "ptx_too_new");
  CHECK(has(fix_for_code(Reason::ptx_too_new, 12080, {90, 12040}), "spare it the PTX"));
  CHECK(has(fix_for_code(Reason::ptx_too_new, 13000, {90, 12040}), "build with CUDA 12.4"));
}

TEST_CASE("advice names a toolkit that can build for the GPU") {
  CHECK(has(build_advice(13000, 62),
            "CUDA 13.0 cannot build for sm_62; build with CUDA 8.0 to 12.9"));
  CHECK(build_advice(12040, 62).starts_with("build with -gencode arch=compute_62,code=sm_62"));
  CHECK(has(build_advice(12040, 120), "CUDA 12.8 or later"));
  CHECK(has(build_advice(13000, 130), "a later toolkit"));
  for (const char* text : {"sm_90", "SM90", "90", "9.0", "sm_90a", "compute_90"})
    CHECK(parse_architecture(text) == 90);
  for (const char* text : {"", "sm_", "sm_9", "sm_99", "hopper", "-90", "99999999999"})
    CHECK_THROWS_AS(parse_architecture(text), BadInput);
}

TEST_CASE("an nvcc that is missing or of another release is remarked on") {
  CHECK(check_toolkit(installation::nvcc(), own_toolkit()).status == Check::Status::ok);
  CHECK(has(check_toolkit(installation::nvcc(), 11000).message, "are compiled by"));
  CHECK(has(check_toolkit(Scratch() / "nvcc", own_toolkit()).message, "does not run here"));
}

TEST_CASE("a GPU that is present and unusable gets the fix for its error") {
  protocol::Survey survey;
  survey.driver = survey.runtime = 13000;
  CHECK(check_driver(survey, true).status == Check::Status::ok);
  survey.error_name = "cudaErrorSystemDriverMismatch";
  CHECK(has(check_driver(survey, true).fix, "reboot"));
  survey.error_name = "cudaErrorInsufficientDriver";
  survey.driver = 0;
  CHECK(has(check_driver(survey, true).fix, "580 or later"));
  CHECK(check_driver(survey, false).code == "no_device");
}

TEST_CASE("what the driver launched outranks what the file foretold") {
  Gpu gpu;
  gpu.target = {90};
  const KernelEntry kernel;
  const auto first_status = [&](const std::vector<Attempt>& attempts) {
    return judge_launches(attempts, {{{"", {machine(80)}}}}, {}, gpu, {}).front().status;
  };
  CHECK(first_status({}) == Check::Status::problem);
  CHECK(first_status({{&kernel, "", {}, {}}}) == Check::Status::note);
}

TEST_CASE("nodes are read from sysfs, however sparse it is") {
  const Scratch root;
  CHECK(read_nodes(root / "").empty());
  for (const char* folder : {"devices/system/node/node10", "devices/system/node/node2",
                             "devices/system/node/power", "bus/pci/devices/0000:3b:00.0"})
    std::filesystem::create_directories(Path(root / "sys") / folder);
  root.write("sys/devices/system/node/node2/meminfo",
             "Node 2 MemTotal:  4096 kB\nNode 2 MemFree:   1024 kB\n");
  root.write("sys/bus/pci/devices/0000:3b:00.0/numa_node", "2\n");
  const auto nodes = read_nodes(root / "");
  REQUIRE(nodes.size() == 2);
  CHECK(nodes[0].free_bytes == 1U << 20);
  CHECK(nodes[1].number == 10);
  CHECK_FALSE(nodes[1].total_bytes);
  CHECK(node_of_device(root / "", "0000:3b:00.0") == 2);
  CHECK(node_of_device(root / "", "0000:af:00.0") == -1);
}

TEST_CASE("a round trip is a problem only where it changes the data") {
  CHECK(has(judge_round_trip({0, 1, 0, 0.002}, 1'000'000, "node 0", "cuda:0").message, "1.0 GB/s"));
  CHECK(judge_round_trip({EPERM, 0, 0, 0}, 8, "node 0", "cuda:0").status == Check::Status::note);
  CHECK(judge_round_trip({0, 1, 3, 1}, 8, "node 0", "cuda:0").status == Check::Status::problem);
}

}  // namespace doctor_rules_test
