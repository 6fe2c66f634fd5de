// A libFuzzer target: any text is indexed, parsed and linked, or else reported as unsimulated.
#include <algorithm>
#include <cstring>

#include "simulator/engine/engine.hpp"
#include "tests/simulator/support/damage.hpp"

namespace opsweep::sim {
namespace {

// A valid module may declare gigabytes, and gets them. Any other large allocation is a fault.
bool declares_much_memory(Module& module) {
  const auto is_large = [](const Variable& variable) {
    return variable.bytes > (1 << 20) &&
           (variable.space == Space::global || variable.space == Space::constant);
  };
  for (const auto& [name, variable] : module.index().variables) {
    if (is_large(variable)) return true;
  }
  for (uint32_t number = 0; number < module.index().functions.size(); ++number) {
    try {
      const auto& variables = module.function(number).variables;
      if (std::any_of(variables.begin(), variables.end(), is_large)) return true;
    } catch (const Unsimulated&) {
      continue;
    }
  }
  return false;
}

void link_all(std::string_view text) {
  for (const std::string_view module_text : split_modules(text)) {
    Engine engine;
    Module& module = engine.load_module(module_text);
    for (const std::string_view name : kernel_names(module_text)) {
      catch_faults(engine, "linking", [&] {
        if (!declares_much_memory(module)) engine.kernel(module, name);
      });
    }
    for (const Finding& finding : engine.take_findings()) {
      if (finding.kind != FindingKind::unsimulated || finding.message.empty()) std::abort();
    }
  }
}

}  // namespace
}  // namespace opsweep::sim

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names.
extern "C" {

size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  if (seed % 3 == 0) return LLVMFuzzerMutate(data, size, max_size);
  const std::string text = damaged({data, data + size}, seed);
  size = std::min(text.size(), max_size);
  std::memcpy(data, text.data(), size);
  return size;
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  opsweep::sim::link_all({reinterpret_cast<const char*>(data), size});
  return 0;
}
}
// NOLINTEND(readability-identifier-naming)
