#include "simulator/cudart/tensors.hpp"

#include <fmt/format.h>

#include <cstring>
#include <iterator>
#include <map>
#include <sstream>

#include "simulator/engine/ptx_notes.hpp"

namespace opsweep::sim {
namespace {

// "scale" for "ops::scale<float>".
std::string_view bare_name(std::string_view kernel) {
  kernel = kernel.substr(0, kernel.find('<'));
  return kernel.substr(kernel.find_last_of(": ") + 1);
}

std::vector<std::string> parameter_names(std::string_view ptx, const Program& program) {
  std::istringstream note{
      std::string(note_in(ptx, fmt::format("parameters of {}", bare_name(program.name))))};
  std::vector<std::string> names{std::istream_iterator<std::string>(note), {}};
  if (names.size() == program.parameters.size()) return names;
  names.clear();
  for (size_t i = 1; i <= program.parameters.size(); ++i)
    names.push_back(fmt::format("argument {}", i));
  return names;
}

}  // namespace

uint64_t Tensors::allocate(uint64_t bytes) {
  Allocation* allocation = engine_.memory().allocate(bytes, MemoryKind::device);
  if (allocation == nullptr) {
    engine_.report({FindingKind::unsimulated,
                    fmt::format("a tensor of {} bytes, where the simulator has {} GiB in all",
                                bytes, DeviceMemory::capacity >> 30)});
    return 0;
  }
  Span& span = allocation->span;
  span.name = "a tensor";
  span.is_watched = true;
  tensors_.emplace(span.base, Tensor{&span});
  peak_bytes_ = std::max(peak_bytes_, bytes_ += bytes);
  return span.base;
}

void Tensors::release(uint64_t base) {
  const auto found = tensors_.find(base);
  if (found == tensors_.end()) return;
  bytes_ -= found->second.span->bytes;
  tensors_.erase(found);
  engine_.memory().release(base);
}

void Tensors::release_all() {
  while (!tensors_.empty()) release(tensors_.begin()->first);
}

void Tensors::describe(uint64_t base, uint64_t element_size, const char* label) {
  Tensor* tensor = find(base);
  if (tensor == nullptr) return;
  tensor->span->element_size = element_size;
  if (label != nullptr) tensor->span->name = tensor->label = label;
}

void Tensors::name_arguments(const Module& module, const Program& program,
                             std::span<const std::byte> parameters) {
  if (tensors_.empty()) return;
  const std::vector<std::string> names = parameter_names(module.text(), program);
  std::map<const Tensor*, std::vector<std::string>> named;
  for (size_t i = 0; i < names.size(); ++i) {
    const auto [offset, bytes] = program.parameters[i];
    // A struct, such as an accessor, may hold pointers too.
    for (uint64_t at = offset; at + sizeof(uint64_t) <= offset + bytes; at += sizeof(uint64_t)) {
      uint64_t address = 0;
      std::memcpy(&address, parameters.data() + at, sizeof address);
      const Tensor* tensor = find(address);
      if (tensor != nullptr && (named[tensor].empty() || named[tensor].back() != names[i]))
        named[tensor].push_back(names[i]);
    }
  }
  for (const auto& [tensor, own] : named) {
    const std::string name =
        own.size() == 1 ? own[0] : fmt::format("the storage of {}", fmt::join(own, " and "));
    tensor->span->name = tensor->label.empty() ? name : fmt::format("{} ({})", name, tensor->label);
  }
}

void Tensors::note_garbage(const Finding& stored) {
  Tensor* tensor = find(stored.deferred_to);
  if (tensor == nullptr) return;
  tensor->garbage.emplace(stored).deferred_to = 0;
}

bool Tensors::has_garbage(uint64_t address) {
  const Tensor* tensor = find(address);
  return tensor != nullptr && tensor->garbage.has_value();
}

void Tensors::pass_garbage(uint64_t from, uint64_t to) {
  const Tensor* source = find(from);
  if (source == nullptr || !source->garbage) return;
  if (to == 0) return engine_.report(*source->garbage);
  if (Tensor* target = find(to)) target->garbage = source->garbage;
}

Tensors::Tensor* Tensors::find(uint64_t address) {
  const auto after = tensors_.upper_bound(address);
  if (after == tensors_.begin()) return nullptr;
  Tensor& tensor = std::prev(after)->second;
  return tensor.span->holds(address, 0) ? &tensor : nullptr;
}

}  // namespace opsweep::sim
