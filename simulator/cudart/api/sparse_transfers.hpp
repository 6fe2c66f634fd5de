// A launcher's copies and fills, where one end is in sparse memory.
#pragma once

#include <fmt/core.h>

#include "simulator/cudart/api/transfers.hpp"

namespace opsweep::sim {

// The rows at one end of a transfer: in `sparse` from `offset`, or else in `dense`.
struct TransferRows {
  SparseBytes* sparse;
  uint64_t offset;
  Storage dense;
  uint64_t pitch;
};

[[noreturn]] inline void refuse_unknown_source(std::string_view call) {
  throw Unsimulated(fmt::format(
      "only chosen blocks here, since {} reads what the others would have written", call));
}

// Visits each row's offset at both ends, with its length. Rows with no gaps between them are one.
template <class Visit>
void for_each_row(const TransferRows& to, uint64_t from_pitch, Extent extent, const Visit& visit) {
  constexpr uint64_t most_rows = 1 << 16;
  if (to.pitch == extent.width && from_pitch == extent.width)
    return visit(0, 0, extent.width * extent.height);
  if (extent.height > most_rows && to.sparse != nullptr)
    return to.sparse->forget(to.offset, (extent.height - 1) * to.pitch + extent.width);
  for (uint64_t row = 0; row < extent.height; ++row)
    visit(row * to.pitch, row * from_pitch, extent.width);
}

inline void fill_sparse(const TransferRows& to, int value, Extent extent) {
  for_each_row(to, to.pitch, extent, [&](uint64_t at, uint64_t /*from*/, uint64_t bytes) {
    to.sparse->fill(to.offset + at, bytes, value);
  });
}

inline void copy_sparse(std::string_view call, const TransferRows& to, const TransferRows& from,
                        Extent extent) {
  for_each_row(to, from.pitch, extent, [&](uint64_t at, uint64_t source, uint64_t bytes) {
    if (from.sparse == nullptr)
      return to.sparse->write(to.offset + at, {from.dense.host + source, bytes});
    if (to.sparse != nullptr)
      return to.sparse->copy(to.offset + at, *from.sparse, from.offset + source, bytes);
    const Storage target = to.dense + at;
    if (!from.sparse->read(from.offset + source, bytes, target.host)) refuse_unknown_source(call);
    target.copy_from({target.host}, bytes);  // for its shadow
  });
}

}  // namespace opsweep::sim
