// The allocations of a tensor library. opsweep_sim.h describes the calls.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "simulator/engine/engine.hpp"

namespace opsweep::sim {

class Tensors {
 public:
  explicit Tensors(Engine& engine) : engine_(engine) {}

  // 0 if there is no room.
  uint64_t allocate(uint64_t bytes);
  void release(uint64_t base);
  void release_all();
  void describe(uint64_t base, uint64_t element_size, const char* label);

  // Names each tensor after the first of a launch's parameters that points into it.
  void name_arguments(const Module& module, const Program& program,
                      std::span<const std::byte> parameters);

  void note_garbage(const Finding& stored);
  bool has_garbage(uint64_t address);
  void pass_garbage(uint64_t from, uint64_t to);

  uint64_t bytes() const { return bytes_; }
  uint64_t peak_bytes() const { return peak_bytes_; }
  void reset_peak() { peak_bytes_ = bytes_; }

 private:
  struct Tensor {
    Span* span;
    std::string label{};
    std::optional<Finding> garbage{};  // to report if the host uses it
  };

  // The tensor that the address is in, or null.
  Tensor* find(uint64_t address);

  Engine& engine_;
  std::map<uint64_t, Tensor> tensors_;  // by base
  uint64_t bytes_ = 0;
  uint64_t peak_bytes_ = 0;
};

}  // namespace opsweep::sim
