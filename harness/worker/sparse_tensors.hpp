// The tensors of a repeated case in the simulator's sparse memory. See protocol::Sample.
#pragma once

#include <span>

#include "harness/system/pinned_memory.hpp"
#include "harness/worker/runtime.hpp"

namespace opsweep::worker {

// Each tensor has an allocation of its own, so an index that wraps below zero reaches no other.
class SparseTensors {
 public:
  SparseTensors(const Runtime& runtime, const protocol::Launch& request);
  SparseTensors(const SparseTensors&) = delete;
  SparseTensors& operator=(const SparseTensors&) = delete;
  ~SparseTensors();

  char* address_of(const protocol::TensorPlace& place) const;

  // `host` is one repeat.
  void fill(std::span<const std::byte> host);

  // Writes a layer and its origins to the download. `host` is what was uploaded.
  protocol::Sample fetch(std::uint64_t layer, std::span<const std::byte> host,
                         PinnedMemory& download);

 private:
  struct Tensor {
    protocol::TensorPlace place;
    protocol::Tiling tiling;
    char* data;
    bool is_output;
    std::size_t first_origin;
  };
  struct Layer {
    std::vector<std::byte> bytes;
    std::vector<protocol::ElementOrigin> origins;
  };

  void fold(std::span<const std::byte> host);
  void fold_piece(const Tensor& tensor, const OpsweepSimPiece& piece,
                  std::span<const std::byte> host);
  Layer& layer_at(std::size_t number, std::span<const std::byte> host);

  const Runtime& runtime_;
  std::vector<Tensor> tensors_;
  std::size_t output_elements_ = 0;
  std::vector<Layer> layers_;  // empty until the first fetch
  protocol::Sample sample_;
};

}  // namespace opsweep::worker
