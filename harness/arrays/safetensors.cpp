// A safetensors file is a length, a JSON header of that length, and data that its tensors cover
// with no gap or overlap. They are little-endian and row-major.
#include <fmt/core.h>

#include <algorithm>

#include "core/error.hpp"
#include "harness/arrays/formats.hpp"
#include "reports/json_input.hpp"

namespace opsweep {
namespace {

constexpr int most_header_mebibytes = 16;  // enough for 100,000 tensors

struct TensorEntry {
  std::uint64_t first, end;
  std::string name, dtype;
  Shape shape = {};
};

std::vector<TensorEntry> read_header(std::string_view text) try {
  const JsonDocument header(text, most_header_mebibytes);
  std::vector<TensorEntry> tensors;
  for (const Field& tensor : header.root().members()) {
    if (tensor.key() == "__metadata__") continue;
    const std::vector<Field> offsets = tensor["data_offsets"].items(2);
    const std::int64_t first = offsets[0].count(0, INT64_MAX);
    tensors.push_back({static_cast<std::uint64_t>(first),
                       static_cast<std::uint64_t>(offsets[1].count(first, INT64_MAX)), tensor.key(),
                       tensor["dtype"].text()});
    for (const Field& extent : tensor["shape"].items()) {
      tensors.back().shape.push_back(extent.count(0, INT64_MAX));
    }
  }
  return tensors;
} catch (const BadInput& error) {
  throw BadInput(fmt::format("its safetensors header: {}", error.what()));
}

void require_cover(std::vector<TensorEntry>& tensors, std::uint64_t size) {
  std::ranges::sort(tensors, {},
                    [](const TensorEntry& one) { return std::pair(one.first, one.end); });
  std::uint64_t covered = 0;
  for (const TensorEntry& tensor : tensors) {
    const std::string name = tensor.name.substr(0, 200);
    if (tensor.end > size) {
      throw BadInput(fmt::format(
          "it is cut short, or its header is wrong: '{}' ends at byte {} of the data, which has {}",
          name, tensor.end, size));
    }
    if (tensor.first != covered) {
      throw BadInput(fmt::format(
          "its header is wrong: '{}' {}", name,
          tensor.first < covered ? "overlaps another array" : "follows data that no array has"));
    }
    covered = tensor.end;
  }
  if (covered == size) return;
  throw BadInput(fmt::format("its header covers {} bytes of data, and it has {}", covered, size));
}

}  // namespace

Contents read_safetensors(const SharedBytes& file) {
  const std::uint64_t length = field_at(file.bytes, 0, 8);
  if (length > file.bytes.size() - 8) {
    throw BadInput(fmt::format(
        "it is cut short, or is not safetensors: its header claims {} bytes, and the file has {}",
        length, file.bytes.size()));
  }
  const SharedBytes data = file.part(8 + length);
  std::vector<TensorEntry> tensors = read_header(file.bytes.substr(8, length));
  require_cover(tensors, data.bytes.size());
  if (tensors.empty()) throw BadInput("it holds no array");

  Contents contents;
  for (const TensorEntry& tensor : tensors) {
    contents[tensor.name] = [tensor, own = data.part(tensor.first, tensor.end - tensor.first)] {
      Stored array{&stored_type(&StoredType::safetensors, tensor.dtype, tensor.dtype),
                   tensor.shape};
      array.require_bytes(own.bytes.size());
      array.data = [own] { return own; };
      return array;
    };
  }
  return contents;
}

}  // namespace opsweep
