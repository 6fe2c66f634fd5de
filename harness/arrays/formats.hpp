// The reader of each format.
#pragma once

#include "harness/arrays/stored.hpp"

namespace opsweep {

constexpr std::string_view npy_magic = "\x93NUMPY";

// The most that a .npy file may have before its data. A plain array needs under 300 bytes.
constexpr std::size_t most_npy_header = std::size_t{1} << 17;

// `start` is the first bytes of a .npy file of `size` bytes, and `full` gives all of them.
Stored read_npy_header(std::string_view start, std::uint64_t size,
                       std::function<SharedBytes()> full);

Contents read_npz(const SharedBytes& file);
Contents read_safetensors(const SharedBytes& file);

// Tells the format by content. The one array of a .npy file has the name "".
Contents read_contents(const SharedBytes& file);

}  // namespace opsweep
