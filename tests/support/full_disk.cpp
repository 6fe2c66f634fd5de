// Preloaded, it fills the disk: files under the current folder take FULL_DISK_AFTER bytes in all.
#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <filesystem>

extern "C" ssize_t write(int fd, const void* bytes, size_t count) {  // NOLINT(*-parameter-name)
  static const auto real = reinterpret_cast<decltype(&write)>(dlsym(RTLD_NEXT, "write"));
  static const char* const limit = std::getenv("FULL_DISK_AFTER");
  static std::atomic<long> room = limit != nullptr ? std::strtol(limit, nullptr, 10) : 0;
  std::error_code other;
  const std::string path =
      std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(fd), other);
  if (!path.starts_with(std::filesystem::current_path().string())) return real(fd, bytes, count);
  const long left = room.fetch_sub(static_cast<long>(count));
  if (left > 0) return real(fd, bytes, std::min<size_t>(count, left));
  errno = ENOSPC;
  return -1;
}
