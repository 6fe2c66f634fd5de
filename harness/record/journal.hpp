// The file that a sweep resumes from. After a header come records, each the whole state of one
// kernel, so the latest counts and losing any only means doing some work again. Each has a hash,
// which shows a write that was cut short.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "harness/system/files.hpp"

namespace opsweep {

class Journal {
 public:
  struct SeedFile {
    std::string path;  // within --seeds
    std::string hash;
    void fields(auto& io) { io(path, hash); }
    auto operator<=>(const SeedFile&) const = default;
  };

  // Identifies the sweep.
  struct Header {
    std::string results;          // as JSON, with no kernels
    std::string command;          // as typed, for messages
    std::vector<SeedFile> seeds;  // the recorded ones that it replays
    void fields(auto& io) { io(results, command, seeds); }
  };

  // Reads no more than the header, and gives nothing where the folder has no journal. Throws
  // BadInput for a damaged one, or one of another build.
  static std::optional<Header> header_in(const Path& folder);

  // Nothing where another sweep is using the folder, and still is after so many seconds.
  static std::optional<Journal> open(const Path& folder, double timeout);

  // Removes an earlier sweep's journal, which a later --resume must not take for this one's.
  void discard();

  // One of these comes before any record.
  void begin(const Header& header);
  void resume();

  // By the kernel's place in the sweep.
  const std::map<std::uint64_t, std::string>& states() const { return states_; }

  // How long the sweep had run, over all its resumes, at the latest record.
  double seconds() const { return seconds_; }

  // Throws BadInput where it cannot be written.
  void write(std::uint64_t kernel, std::string state, double seconds);

 private:
  Journal(Path file, Descriptor lock) : path_(std::move(file)), lock_(std::move(lock)) {}
  void rewrite();

  Path path_;
  Descriptor lock_;
  Descriptor file_;
  std::string start_;  // the bytes before the records
  std::map<std::uint64_t, std::string> states_;
  double seconds_ = 0;
  std::size_t appended_ = 0;
};

}  // namespace opsweep
