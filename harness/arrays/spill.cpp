#include "harness/arrays/spill.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "core/error.hpp"
#include "core/text.hpp"
#include "harness/system/files.hpp"

namespace opsweep {
namespace {

constexpr std::size_t most_in_memory = std::size_t{8} << 20;

// /tmp is often made of memory, which is what this is meant to spare.
std::string temporary_folder() {
  const char* given = std::getenv("TMPDIR");
  if (given != nullptr && *given != 0) return given;
  return access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
}

}  // namespace

std::shared_ptr<std::byte> allocate_or_spill(std::size_t bytes) {
  if (bytes <= most_in_memory) return {new std::byte[bytes], std::default_delete<std::byte[]>()};
  const std::string folder = temporary_folder();
  const auto refusal = [&](int error) {
    return BadInput(
        fmt::format("cannot unpack its {} bytes in '{}': {}; set TMPDIR to another folder",
                    grouped(static_cast<std::int64_t>(bytes)), folder, std::strerror(error)));
  };
  std::string name = folder + "/opsweep-XXXXXX";
  const Descriptor file(mkostemp(name.data(), O_CLOEXEC));
  if (file.get() < 0) throw refusal(errno);
  unlink(name.c_str());
  // A full disk would otherwise show as a SIGBUS on some later write.
  if (const int error = posix_fallocate(file.get(), 0, static_cast<off_t>(bytes)); error != 0) {
    throw refusal(error);
  }
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (memory == MAP_FAILED) throw refusal(errno);
  return {static_cast<std::byte*>(memory), [bytes](std::byte* start) { munmap(start, bytes); }};
}

}  // namespace opsweep
