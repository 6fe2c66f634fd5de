#include "harness/worker/sparse_tensors.hpp"

#include <algorithm>
#include <functional>

namespace opsweep::worker {
namespace {

// Each costs a pass of the reference. A correct kernel seldom needs more than one.
constexpr std::size_t most_layers = 4;

}  // namespace

SparseTensors::SparseTensors(const Runtime& runtime, const protocol::Launch& request)
    : runtime_(runtime) {
  for (const protocol::TensorPlace& place : request.tensors) {
    void* const data = runtime.sim_allocate_sparse(place.bytes);
    if (data == nullptr) runtime.check(cudaErrorMemoryAllocation, "cudaMalloc");
    const protocol::Tiling tiling =
        place.bytes == 0
            ? protocol::Tiling()
            : *std::ranges::find(request.tilings, place.offset, &protocol::Tiling::on_device);
    const bool is_output = std::ssize(tensors_) >= request.inputs;
    tensors_.push_back({place, tiling, static_cast<char*>(data), is_output, output_elements_});
    if (is_output) output_elements_ += tiling.bytes * tiling.runs / place.element_size;
  }
}

SparseTensors::~SparseTensors() {
  for (const Tensor& tensor : tensors_) runtime_.free(tensor.data);
}

char* SparseTensors::address_of(const protocol::TensorPlace& place) const {
  const auto offset = [](const Tensor& tensor) { return tensor.place.offset; };
  return std::ranges::find(tensors_, place.offset, offset)->data;
}

void SparseTensors::fill(std::span<const std::byte> host) {
  layers_.clear();
  for (const Tensor& tensor : tensors_) {
    const auto& [on_host, on_device, bytes, runs, repeats] = tensor.tiling;
    if (bytes != 0) runtime_.sim_repeat(tensor.data, &host[on_host], bytes, runs, repeats);
  }
}

protocol::Sample SparseTensors::fetch(std::uint64_t layer, std::span<const std::byte> host,
                                      PinnedMemory& download) {
  if (layers_.empty()) fold(host);
  const auto& [bytes, origins] = layers_.at(layer);
  const auto origin_bytes = std::as_bytes(std::span(origins));
  const std::span<std::byte> to = download.view(bytes.size() + origin_bytes.size());
  std::ranges::copy(origin_bytes, std::ranges::copy(bytes, to.begin()).out);
  return sample_;
}

SparseTensors::Layer& SparseTensors::layer_at(std::size_t number, std::span<const std::byte> host) {
  if (number == layers_.size()) {
    layers_.push_back(
        {{host.begin(), host.end()}, std::vector<protocol::ElementOrigin>(output_elements_)});
  }
  return layers_[number];
}

void SparseTensors::fold(std::span<const std::byte> host) {
  sample_ = {};
  layer_at(0, host);
  for (const Tensor& tensor : tensors_) {
    if (tensor.is_output) sample_.reaches_end.push_back(0);
    if (tensor.place.bytes == 0) continue;
    std::function<void(const OpsweepSimPiece&)> take = [&](const OpsweepSimPiece& piece) {
      fold_piece(tensor, piece, host);
    };
    runtime_.sim_read_known(
        tensor.data,
        [](const OpsweepSimPiece* piece, void* context) {
          (*static_cast<decltype(take)*>(context))(*piece);
        },
        &take);
  }
  sample_.layers = layers_.size();
  runtime_.sim_count_blocks(&sample_.blocks, &sample_.blocks_run);
}

// Each element goes to the first layer that has room for it or has the same bits. A changed input
// goes to the first, where the harness will see it.
void SparseTensors::fold_piece(const Tensor& tensor, const OpsweepSimPiece& piece,
                               std::span<const std::byte> host) {
  if (piece.site >= sample_.sites.size()) sample_.sites.resize(piece.site + 1);
  if (protocol::StoreSite& site = sample_.sites[piece.site]; site.kernel.empty())
    site = {piece.kernel, piece.file, piece.line, piece.remark};

  const protocol::Tiling& tiling = tensor.tiling;
  const std::size_t size = tensor.place.element_size;
  const std::size_t end = (piece.offset + piece.bytes) / size * size;
  for (std::size_t offset = (piece.offset + size - 1) / size * size; offset < end;) {
    const std::uint64_t repeat = offset / tiling.bytes % tiling.repeats;
    const std::size_t run = offset / tiling.bytes / tiling.repeats;
    const std::size_t first = run * tiling.bytes + offset % tiling.bytes;
    const std::size_t bytes = std::min(end - offset, tiling.bytes - offset % tiling.bytes);
    const std::byte* const data = static_cast<const std::byte*>(piece.data) + offset - piece.offset;
    offset += bytes;
    if (!tensor.is_output) {
      if (std::memcmp(data, &host[tiling.on_host + first], bytes) != 0)
        std::memcpy(&layers_[0].bytes[tiling.on_host + first], data, bytes);
      continue;
    }
    for (std::size_t i = 0, index = first / size; i < bytes; i += size, ++index) {
      for (std::size_t number = 0; number < most_layers; ++number) {
        Layer& layer = layer_at(number, host);
        protocol::ElementOrigin& origin = layer.origins[tensor.first_origin + index];
        std::byte* const element = &layer.bytes[tiling.on_host + first + i];
        if (origin.is_computed && std::memcmp(element, data + i, size) != 0) continue;
        if (!origin.is_computed) origin = {1, piece.site, repeat};
        std::memcpy(element, data + i, size);
        if (repeat + 1 == tiling.repeats) sample_.reaches_end.back() = 1;
        break;
      }
    }
  }
}

}  // namespace opsweep::worker
