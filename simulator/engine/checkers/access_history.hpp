// The earlier accesses that the race checker remembers for each location in one span.
#pragma once

#include <bit>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <new>
#include <utility>

#include "simulator/engine/machine/memory.hpp"

namespace opsweep::sim {

// One access packed into 64 bits by AccessEncoder; 0 for none.
using AccessRecord = uint64_t;

// Memory is split into cells as wide as the narrowest access so far. Each layer holds one record
// for each cell, and is allocated on first use: a write-only output needs 8 bytes an element.
class AccessHistory {
 public:
  enum Layer : uint8_t {
    last_store,  // the last plain or volatile store
    concurrent,  // the last load or atomic access
    older,       // an earlier access of those kinds
  };

  explicit AccessHistory(const Span& span)
      : start_(span.base & ~uint64_t{15}), bytes_(round_up(span.base - start_ + span.bytes, 16)) {}

  // Makes cells no wider than an access of this size.
  void fit(unsigned bytes) {
    const unsigned shift = std::countr_zero(bytes);
    if (shift >= shift_) return;
    const unsigned finer = std::exchange(shift_, shift) - shift;
    for (Cells& layer : layers_) {
      if (!layer) continue;
      const Cells coarse = std::exchange(layer, make_layer());
      for (uint64_t i = 0; i < cells(); ++i) layer[i] = coarse[i >> finer];
    }
  }

  unsigned cell_bytes() const { return 1U << shift_; }
  unsigned cells_in(unsigned bytes) const { return bytes >> shift_; }
  uint64_t cell_at(uint64_t address) const { return (address - start_) >> shift_; }

  // Null until it is first set.
  AccessRecord* cells_of(Layer layer) const { return layers_[layer].get(); }
  AccessRecord* allocated(Layer layer) {
    if (!layers_[layer]) layers_[layer] = make_layer();
    return layers_[layer].get();
  }
  AccessRecord get(Layer layer, uint64_t cell) const {
    return layers_[layer] ? layers_[layer][cell] : 0;
  }
  void set(Layer layer, uint64_t cell, AccessRecord record) {
    if (layers_[layer] || record != 0) allocated(layer)[cell] = record;
  }

  void clear() {
    for (const Cells& layer : layers_) {
      if (layer) std::memset(layer.get(), 0, cells() * sizeof(AccessRecord));
    }
  }

 private:
  using Cells = std::unique_ptr<AccessRecord[], Free>;

  uint64_t cells() const { return bytes_ >> shift_; }
  // Pages from calloc cost nothing until they are touched.
  Cells make_layer() const {
    Cells layer(static_cast<AccessRecord*>(std::calloc(cells(), sizeof(AccessRecord))));
    if (!layer) throw std::bad_alloc();
    return layer;
  }

  uint64_t start_;
  uint64_t bytes_;
  unsigned shift_ = 4;
  std::array<Cells, 3> layers_;
};

}  // namespace opsweep::sim
