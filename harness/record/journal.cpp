#include "harness/record/journal.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include "core/error.hpp"
#include "harness/system/installation.hpp"
#include "harness/system/stopwatch.hpp"
#include "harness/worker/wire.hpp"

namespace opsweep {
namespace {

constexpr const char* file_name = "journal";
constexpr std::string_view signature = "opsweep journal, format 1\n";
constexpr std::size_t hash_size = 32;

// Which cases run, and how a state is laid out, may change with any build.
const std::string& this_build() {
  static const std::string hash = content_hash(MappedFile(installation::program()).text());
  return hash;
}

template <class... Fields>
std::string record(const Fields&... fields) {
  wire::Writer body;
  body(fields...);
  wire::Writer full;
  full(body.bytes);
  return full.bytes + content_hash(body.bytes);
}

// False at the end, or at a record that is damaged.
template <class... Fields>
bool take_record(std::string_view& bytes, Fields&... fields) {
  std::uint32_t size = 0;
  if (bytes.size() < sizeof size + hash_size) return false;
  wire::Reader{bytes}(size);
  if (bytes.size() < sizeof size + size + hash_size) return false;
  const std::string_view body = bytes.substr(sizeof size, size);
  if (bytes.substr(sizeof size + size, hash_size) != content_hash(body)) return false;
  wire::Reader{body}(fields...);
  bytes.remove_prefix(sizeof size + size + hash_size);
  return true;
}

Journal::Header take_header(std::string_view& bytes, const Path& path) {
  const auto refuse = [&](const char* problem) {
    throw BadInput(fmt::format("the journal '{}' {}; leave out --resume to start again",
                               path.string(), problem));
  };
  if (!bytes.starts_with(signature)) refuse("is damaged, or is no journal of this release");
  bytes.remove_prefix(signature.size());
  std::string build;
  Journal::Header header;
  if (!take_record(bytes, build)) refuse("is damaged");
  if (build != this_build()) refuse("is from another build of opsweep");
  if (!take_record(bytes, header)) refuse("is damaged");
  return header;
}

}  // namespace

std::optional<Journal::Header> Journal::header_in(const Path& folder) {
  const Path path = folder / file_name;
  if (std::error_code ignored; !std::filesystem::exists(path, ignored)) return std::nullopt;
  const MappedFile file(path);
  std::string_view bytes = file.text();
  return take_header(bytes, path);
}

std::optional<Journal> Journal::open(const Path& folder, double timeout) {
  std::filesystem::create_directories(folder);
  // The lock has its own file, since the journal is replaced and NFS cannot lock a folder. A file
  // system with no locks at all is trusted.
  const Path lock_path = folder / ".journal-lock";
  Descriptor lock(::open(lock_path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  for (const Stopwatch clock; flock(lock.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;) {
    if (clock.seconds() >= timeout) return std::nullopt;
    usleep(20'000);
  }
  return Journal(folder / file_name, std::move(lock));
}

void Journal::discard() { unlink(path_.c_str()); }

void Journal::begin(const Header& header) {
  start_ = std::string(signature) + record(this_build()) + record(header);
  rewrite();
}

void Journal::resume() {
  const MappedFile file(path_);
  std::string_view bytes = file.text();
  take_header(bytes, path_);
  start_ = file.text().substr(0, file.text().size() - bytes.size());
  std::uint64_t kernel = 0;
  for (std::string state; take_record(bytes, kernel, seconds_, state);) states_[kernel] = state;
  rewrite();
}

void Journal::rewrite() {
  std::string bytes = start_;
  for (const auto& [kernel, state] : states_) bytes += record(kernel, seconds_, state);
  replace_file(path_, bytes);
  file_ = Descriptor(::open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  appended_ = 0;
}

void Journal::write(std::uint64_t kernel, std::string state, double seconds) {
  const std::string bytes = record(kernel, seconds, state);
  states_[kernel] = std::move(state);
  seconds_ = seconds;
  // Rewriting keeps the file small, and says why an append failed or else makes up for it.
  if (++appended_ > 256 + 4 * states_.size() ||
      ::write(file_.get(), bytes.data(), bytes.size()) != std::ssize(bytes)) {
    rewrite();
  }
}

}  // namespace opsweep
