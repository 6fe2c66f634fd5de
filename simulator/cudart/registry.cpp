#include "simulator/cudart/registry.hpp"

#include <algorithm>
#include <utility>

#include "simulator/cudart/pose.hpp"
#include "simulator/engine/ptx_notes.hpp"

namespace opsweep::sim {
namespace {

Module& require_ptx(Module* module, std::string_view kernel = {}) {
  if (module != nullptr) return *module;
  throw Fault(Status::unsimulated,
              {FindingKind::missing_ptx, "a source file whose PTX the plugin does not carry",
               readable_name(kernel)});
}

}  // namespace

void Registry::remove_binary(const Binary& binary) {
  const auto is_its = [&](const auto& entry) { return entry.second.binary == &binary; };
  std::erase_if(kernels_, is_its);
  std::erase_if(variables_, is_its);
  // The Binary is kept, or its PTX could be matched to another file with the same kernel names.
}

void Registry::add_kernel(Binary& binary, const void* host_function, std::string_view name) {
  binary.kernel_names.emplace_back(name);
  // Files that instantiate one template register one host function, and any copy will do.
  kernels_.try_emplace(host_function, Symbol{&binary, std::string(name)});
}

void Registry::add_variable(Binary& binary, const void* host_variable, std::string_view name) {
  variables_.try_emplace(host_variable, Symbol{&binary, std::string(name)});
}

Symbol* Registry::find_kernel(const void* host_function) {
  const auto found = kernels_.find(host_function);
  return found == kernels_.end() ? nullptr : &found->second;
}

std::vector<Symbol*> Registry::kernels() {
  std::vector<Symbol*> all;
  all.reserve(kernels_.size());
  for (auto& [host_function, symbol] : kernels_) all.push_back(&symbol);
  return all;
}

const Span* Registry::find_variable(const void* host_variable) {
  const auto found = variables_.find(host_variable);
  return found == variables_.end() ? nullptr
                                   : &variable_named(*found->second.binary, found->second.name);
}

Module* Registry::find_module(Binary& binary, std::string_view name) {
  if (!binary.module) match_binaries();
  const auto defines = [&](Module& module) {
    const Variable* variable = module.find_variable(name);
    return module.find_function(name) || (variable != nullptr && !variable->external);
  };
  if (binary.module && defines(*binary.module)) return binary.module;
  // A device link registers its files as one, and makes their private names unique.
  for (Text& text : unmatched_) {
    if (!std::includes(binary.kernel_names.begin(), binary.kernel_names.end(),
                       text.kernel_names.begin(), text.kernel_names.end()))
      continue;
    if (!text.module) text.module = &load(text);
    if (defines(*text.module)) return text.module;
  }
  return binary.module;
}

Module& Registry::module_of(Symbol& kernel) {
  if (kernel.module == nullptr) kernel.module = find_module(*kernel.binary, kernel.name);
  return require_ptx(kernel.module, kernel.name);
}

const Span& Registry::variable_named(Binary& binary, std::string_view name) {
  Module& module = require_ptx(find_module(binary, name));
  const Variable* variable = module.find_variable(name);
  if (variable == nullptr)
    throw Unsimulated("variable " + readable_name(name) + ", which the PTX does not define");
  return module.storage_of(*variable);
}

Module& Registry::load(const Text& text) {
  std::string_view best = text.ptx;
  std::pair<int, std::string_view> newest;  // sm_90a comes after sm_90
  for (auto [at, end] = variants_.equal_range(note_in(text.ptx, "file")); at != end; ++at) {
    const std::string_view variant = at->second;
    const ModuleIndex header = index_module(variant.substr(0, variant.find(".address_size")));
    const std::pair target(header.target, header.target_name);
    if (target > newest && runs_on(header, engine_.architecture().compute_capability)) {
      best = variant;
      newest = target;
    }
  }
  return engine_.load_module(best);
}

// Files register in link order, which is also the order of their PTX. Each takes the first
// unmatched text with the same kernel names, so static kernels of one name are not confused.
void Registry::match_binaries() {
  for (const std::string_view text : std::exchange(unsplit_, {})) {
    for (const std::string_view ptx : split_modules(text)) {
      if (const std::string_view file = note_in(ptx, "variant of"); !file.empty()) {
        variants_.emplace(file, ptx);
      } else {
        unmatched_.push_back({ptx, kernel_names(ptx)});
      }
    }
  }
  for (Binary& binary : binaries_) {
    if (binary.module) continue;
    auto& names = binary.kernel_names;
    std::sort(names.begin(), names.end());
    const auto text =
        std::find_if(unmatched_.begin(), unmatched_.end(), [&](const Text& candidate) {
          return !candidate.module &&
                 std::equal(names.begin(), names.end(), candidate.kernel_names.begin(),
                            candidate.kernel_names.end());
        });
    if (text == unmatched_.end()) continue;
    binary.module = &load(*text);
    unmatched_.erase(text);
  }
}

}  // namespace opsweep::sim
