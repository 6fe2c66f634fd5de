// As much of zip as a .npz file uses. zlib inflates; the directory is walked here, since libzip
// does not tell where an entry lies, and a stored one must be used in place.
#pragma once

#include <vector>

#include "harness/arrays/stored.hpp"

namespace opsweep {

struct ZipEntry {
  std::string name;
  SharedBytes packed;
  std::uint64_t size = 0;  // once unpacked
  std::uint64_t method = 0;
  std::uint64_t checksum = 0;
  bool encrypted = false;

  // Its first bytes, up to so many.
  SharedBytes start(std::size_t most) const;

  // All of them, verified against the checksum.
  SharedBytes full() const;
};

std::vector<ZipEntry> zip_entries(const SharedBytes& file);

}  // namespace opsweep
