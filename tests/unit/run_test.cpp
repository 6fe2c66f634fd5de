#include "core/error.hpp"
#include "harness/execute/device.hpp"
#include "harness/execute/device_buffer.hpp"
#include "harness/execute/endings.hpp"
#include "harness/generate/generate.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/catch.hpp"

namespace opsweep::test::run_test {
namespace {

Faults faults_in(const Ending& ending) { return faults_of(ending, true); }

// What is reported after a pretended kernel changes the byte so far from a tensor's start.
std::string after_touching(std::size_t tensor, std::ptrdiff_t distance) {
  Case c = generate(case_named("add/f32/dense/1@shape0=5"));
  c.setup.layouts = {{}, {.step = 2}, {.step = 2, .offset = 1}};
  const CaseSpec spec = c.spec();
  const DeviceBuffer buffer(spec);
  std::vector<std::byte> before(buffer.bytes());
  buffer.write(c, before);
  std::vector<std::byte> after = before;
  after[buffer.places()[tensor].offset + distance] ^= std::byte{1};
  Faults faults;
  buffer.read(before, after, faults);
  std::string text;
  for (const Fault& fault : faults)
    text += std::string(name_of(fault.cause)) + ": " + fault.message.text();
  return text;
}

TEST_CASE("guard zones catch a stray write with no help from the simulator") {
  CHECK(after_touching(2, 0).empty());
  CHECK(after_touching(2, 35).empty());
  CHECK(after_touching(2, 36) ==
        "out_of_bounds: the kernel wrote 1 element past the end of output y");
  CHECK(after_touching(2, -5) ==
        "out_of_bounds: the kernel wrote 2 elements before the start of output y");
  CHECK(after_touching(2, 4) ==
        "out_of_bounds: the kernel wrote between the strided elements of output y");
  CHECK(has(after_touching(0, 20), "past the end of input a"));
  CHECK(has(after_touching(1, 8), "input_modified: the kernel changed input b at [1]"));
}

TEST_CASE("tensors are aligned to 256 bytes unless the case says otherwise") {
  const CaseSpec spec = spec_of(case_named("mul_grad/f16/dense/1@shape0=3x7"));
  const DeviceBuffer buffer(spec);
  for (const auto& place : buffer.places()) CHECK(place.offset % 256 == 0);
}

TEST_CASE("a GPU's errors are told apart from those of the build") {
  const auto ending = [](const char* error) {
    Ending result;
    result.done.error_name = error;
    return result;
  };
  CHECK(faults_in({}).empty());
  CHECK(faults_in(ending("cudaErrorIllegalAddress")).at(0).cause == Cause::out_of_bounds);
  CHECK(faults_in(ending("cudaErrorMisalignedAddress")).at(0).cause == Cause::misaligned);
  CHECK(faults_in(ending("cudaErrorAssert")).at(0).cause == Cause::crash);
  CHECK(faults_in(ending("cudaErrorInvalidConfiguration")).at(0).cause == Cause::launch_error);
  CHECK_THROWS_AS(faults_in(ending("cudaErrorNoKernelImageForDevice")), NoVerdict);
  CHECK_THROWS_AS(faults_in(ending("cudaErrorUnsupportedPtxVersion")), NoVerdict);
}

TEST_CASE("a CUDA error that a launcher prints before it exits is that error, and no crash") {
  const auto dying = [](const char* site, const char* output) {
    Ending result;
    result.death = make_fault(Cause::crash, "it died", site);
    result.death->output = output;
    return result;
  };
  const char* illegal = "k.cu:9: an illegal memory access was encountered";
  CHECK(faults_in(dying("exit code 1", illegal)).at(0).cause == Cause::out_of_bounds);
  CHECK(faults_in(dying("SIGSEGV", illegal)).at(0).cause == Cause::crash);
  CHECK(faults_in(dying("exit code 1", "bad rank")).at(0).cause == Cause::crash);
  CHECK_THROWS_AS(faults_in(dying("SIGABRT", "cudaErrorNoKernelImageForDevice")), NoVerdict);
}

TEST_CASE("a GPU with no driver still counts as present, and other devices do not") {
  const Scratch root;
  const auto add = [&](const std::string& slot, const char* vendor, const char* kind) {
    root.write("sys/bus/pci/devices/" + slot + "/vendor", vendor);
    root.write("sys/bus/pci/devices/" + slot + "/class", kind);
  };
  CHECK_FALSE(has_nvidia_gpu(root / ""));
  add("0", "0x8086\n", "0x030000\n");
  add("1", "0x10de\n", "0x040300\n");
  CHECK_FALSE(has_nvidia_gpu(root / ""));
  add("2", "0x10de\n", "0x030200\n");
  CHECK(has_nvidia_gpu(root / ""));
}

}  // namespace
TEST_CASE("a job has every core while it alone is busy, and otherwise its share") {
  CoreShare cores(5);
  const CoreShare::Busy first(cores);
  CHECK(cores.threads() == 5);
  {
    const CoreShare::Busy second(cores);
    CHECK(cores.threads() == 2);
  }
  CHECK(cores.threads() == 5);
}

TEST_CASE("a GPU's bare error of capture says what to look for") {
  Ending ending;
  if (GENERATE(true, false)) {
    ending.done.error_name = "cudaErrorStreamCaptureInvalidated";
  } else {
    ending.done.thrown = "operation not permitted when stream is capturing";
  }
  const Faults faults = faults_in(ending);
  REQUIRE(faults.size() == 1);
  CHECK(faults[0].cause == Cause::launch_error);
  CHECK(has(faults[0].message.text(), "the launcher cannot be captured in a CUDA graph"));
}

}  // namespace opsweep::test::run_test
