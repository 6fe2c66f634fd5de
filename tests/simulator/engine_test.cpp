// The engine as a library, with no CUDA header and no stand-in runtime.
#include "simulator/engine/engine.hpp"

#include <numeric>

#include "tests/support/catch.hpp"

namespace engine_test {

using namespace opsweep::sim;

namespace {

// Each kernel takes a pointer to 64 words, and finds its thread's own word at %own.
std::string entry(const std::string& name, const std::string& body) {
  return ".visible .entry " + name + R"((.param .u64 pointer) {
  .reg .b64 %base, %own;
  .reg .b32 %t, %r;
  .reg .pred %p;
  .shared .b32 scratch;
  ld.param.u64 %base, [pointer];
  mov.u32 %t, %tid.x;
  mad.wide.u32 %own, %t, 4, %base;
  )" + body +
         "\n}\n";
}

const std::string& ptx() {
  static const std::string text =
      ".version 7.8\n.target sm_80\n.address_size 64\n.global .u32 counter;\n" +
      entry("iota", "st.u32 [%own], %t;") +
      entry("count", "atom.global.add.u32 %r, [counter], 1; st.u32 [%own], %r;") +
      entry("multiprocessors", "mov.u32 %r, %nsmid; st.u32 [%own], %r;") +
      entry("overruns", "st.u32 [%own+4], %t;") + entry("races", "st.u32 [%base], %t;") +
      entry("reads_garbage", "ld.shared.u32 %r, [scratch]; st.u32 [%own], %r;") +
      entry("diverges", "setp.lt.u32 %p, %t, 32; @%p bar.sync 0; @!%p bar.sync 0;") +
      entry("unsupported", "tcgen05.fence::before_thread_sync;");
  return text;
}

using Words = std::vector<uint32_t>;
using Kinds = std::vector<FindingKind>;

constexpr uint32_t threads = 64;
constexpr uint64_t bytes = threads * sizeof(uint32_t);
const LaunchConfig one_block{{1, 1, 1}, {threads, 1, 1}};

// An engine with the module loaded and one buffer of zeros.
struct Fixture {
  explicit Fixture(EngineOptions options = {}) : engine(std::move(options)) {
    buffer.storage_at(buffer.base).fill(0, bytes);
  }

  // In a case of its own.
  Status launch(std::string_view name, const LaunchConfig& config = one_block) {
    const Region regions[] = {{"tensor y", buffer.base, bytes, sizeof(uint32_t), read_only}};
    engine.begin_case({.regions = regions});
    const Status status = engine.launch(module, name, config, {&buffer.base});
    engine.end_case();
    return status;
  }

  Words words() const {
    const auto* first = reinterpret_cast<const uint32_t*>(buffer.host);
    return {first, first + threads};
  }

  Kinds kinds() {
    Kinds found;
    for (const Finding& finding : engine.take_findings()) found.push_back(finding.kind);
    return found;
  }

  Engine engine;
  Module& module = engine.load_module(ptx());
  const Span& buffer = engine.memory().allocate(bytes, MemoryKind::device)->span;
  bool read_only = false;
};

}  // namespace

TEST_CASE("an engine launches a kernel by its name") {
  Fixture device;
  CHECK(device.launch("iota") == Status::success);
  Words expected(threads);
  std::iota(expected.begin(), expected.end(), 0);
  CHECK(device.words() == expected);
  CHECK(device.kinds().empty());
}

TEST_CASE("an engine refuses an unknown name, and the wrong number of arguments") {
  Fixture device;
  CHECK(device.launch("absent") == Status::invalid_value);
  CHECK(device.engine.launch(device.module, "iota", one_block, {}) == Status::invalid_value);
  const auto findings = device.engine.take_findings();
  REQUIRE(findings.size() == 2);
  CHECK(findings[0].kind == FindingKind::launch_error);
  CHECK(findings[0].message == "the module defines no kernel named absent");
  CHECK(findings[1].message == "a launch gave 0 arguments, but the kernel takes 1");
}

TEST_CASE("an engine reports what it cannot run, with the kernel's name, and carries on") {
  Fixture device;
  CHECK(device.launch("unsupported") == Status::unsimulated);
  Module& malformed = device.engine.load_module(".entry broken() {");
  CHECK(device.engine.launch(malformed, "broken", one_block, {}) == Status::unsimulated);
  const auto findings = device.engine.take_findings();
  REQUIRE(findings.size() == 2);
  CHECK(findings[0].kernel == "unsupported");
  CHECK(findings[1].kernel == "broken");
  CHECK(device.launch("iota") == Status::success);
}

TEST_CASE("each checker finds its fault when it is on, and not when it is off") {
  struct Example {
    const char* kernel;
    FindingKind kind;
    CheckerSet without;
  };
  for (const Example& example :
       {Example{"races", FindingKind::race, {.races = false}},
        Example{"reads_garbage", FindingKind::uninitialized_read, {.uninitialised = false}},
        Example{"diverges", FindingKind::bad_sync, {.barriers = false}},
        Example{"iota", FindingKind::input_written, {.inputs = false}}}) {
    CAPTURE(example.kernel);
    Fixture on;
    Fixture off({.checkers = example.without});
    on.read_only = off.read_only = example.kind == FindingKind::input_written;
    on.launch(example.kernel);
    CHECK(on.kinds() == Kinds{example.kind});
    CHECK(off.launch(example.kernel) == Status::success);
    CHECK(off.kinds().empty());
  }
}

TEST_CASE("addresses are checked with every checker off") {
  Fixture device({.checkers = {false, false, false, false}});
  CHECK(device.launch("overruns") == Status::illegal_address);
  CHECK(device.kinds() == Kinds{FindingKind::out_of_bounds});
}

TEST_CASE("two engines share no memory, variables or findings") {
  Fixture first;
  Fixture second;
  const LaunchConfig one_thread{{1, 1, 1}, {1, 1, 1}};
  for (Fixture* device : {&first, &first, &second, &first}) device->launch("count", one_thread);
  CHECK(first.words()[0] == 2);
  CHECK(second.words()[0] == 0);
  first.launch("races");
  CHECK(second.kinds().empty());
  CHECK(first.kinds() == Kinds{FindingKind::race});
}

TEST_CASE("an engine's limits are those of its own architecture") {
  Architecture small = sm_80;
  small.max_block[0] = 32;
  small.multiprocessors = 7;
  Fixture usual;
  Fixture limited({.architecture = small});
  CHECK(usual.launch("multiprocessors") == Status::success);
  CHECK(limited.launch("multiprocessors") == Status::invalid_configuration);
  CHECK(limited.launch("multiprocessors", {{1, 1, 1}, {32, 1, 1}}) == Status::success);
  CHECK(usual.words()[0] == sm_80.multiprocessors);
  CHECK(limited.words()[0] == 7);
}

TEST_CASE("a launch may opt in to more shared memory, up to the architecture's limit") {
  Fixture device;
  LaunchConfig config = one_block;
  config.dynamic_shared_bytes = 100 << 10;
  CHECK(device.launch("iota", config) == Status::invalid_value);
  config.shared_opt_in = 200 << 10;
  CHECK(device.launch("iota", config) == Status::success);
  config.dynamic_shared_bytes = 200 << 10;
  CHECK(device.launch("iota", config) == Status::invalid_value);
}

TEST_CASE("an engine with a callback passes each finding on and keeps none") {
  Kinds seen;
  Fixture device({.on_finding = [&](const Finding& finding) { seen.push_back(finding.kind); }});
  device.launch("races");
  CHECK(seen == Kinds{FindingKind::race});
  CHECK(device.kinds().empty());
}

TEST_CASE("a name that is too long to demangle still gives its function") {
  CHECK(readable_name("_ZN3lib6KernelIiEEvT_") == "lib::Kernel<int>");
  CHECK(readable_name("_ZN3lib6KernelI" + std::string(3000, 'i') + "EEvv")
            .starts_with("lib::Kernel<"));
  CHECK(readable_name("_Z99short") == "_Z99short");
}

}  // namespace engine_test
