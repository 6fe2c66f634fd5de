// What a worker calls to run a case whose tensors are too large to hold.
#include "simulator/cudart/device.hpp"

using namespace opsweep::sim;

namespace {

SparseBytes& sparse_at(const Device& device, const void* base) {
  return *device.memory.allocation_at(address_of(base))->sparse;
}

}  // namespace

extern "C" {

void* opsweep_sim_allocate_sparse(size_t bytes) {
  const Allocation* allocation = LockedDevice()->memory.allocate_sparse(bytes);
  return allocation != nullptr ? reinterpret_cast<void*>(allocation->span.base) : nullptr;
}

void opsweep_sim_repeat(void* base, const void* host, size_t run_bytes, size_t runs,
                        size_t repeats) {
  const LockedDevice device;
  sparse_at(*device, base)
      .repeat({static_cast<const std::byte*>(host), run_bytes * runs}, run_bytes, repeats);
}

void opsweep_sim_read_known(const void* base, OpsweepSimPieceSink sink, void* context) {
  const LockedDevice device;
  const std::vector<StoreSite>& sites = device->engine.last_sample().sites;
  sparse_at(*device, base)
      .visit_known([&](uint64_t offset, std::span<const std::byte> data, uint8_t number) {
        const StoreSite& site = sites[number < sites.size() ? number : 0];
        const OpsweepSimPiece piece{offset,    data.size(),         data.data(),
                                    number,    site.kernel.c_str(), site.file.c_str(),
                                    site.line, site.remark.c_str()};
        sink(&piece, context);
      });
}

void opsweep_sim_count_blocks(uint64_t* launched, uint64_t* run) {
  const LockedDevice device;
  *launched = device->engine.last_sample().blocks;
  *run = device->engine.last_sample().blocks_run;
}
}
