#pragma once

#include <cstddef>
#include <span>

#include "harness/system/files.hpp"

namespace opsweep {

// A file that exists in memory alone, so nothing is left behind however its users end.
Descriptor memory_file(const char* name);

// Memory that a child process can map too. Failures are thrown as NoVerdict.
class SharedMemory {
 public:
  SharedMemory(Descriptor file, bool writable) : file_(std::move(file)), writable_(writable) {}
  SharedMemory(const SharedMemory&) = delete;
  SharedMemory& operator=(const SharedMemory&) = delete;
  ~SharedMemory();

  int descriptor() const { return file_.get(); }

  // The first so many bytes. A larger view than before ends the earlier ones.
  std::span<std::byte> view(std::size_t bytes);

 private:
  Descriptor file_;
  bool writable_;
  std::span<std::byte> mapped_;
};

}  // namespace opsweep
