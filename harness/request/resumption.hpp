// What a sweep does with its journal. Everything here throws BadInput.
#pragma once

#include "harness/record/journal.hpp"
#include "harness/record/seed_file.hpp"

namespace opsweep {

class Resumption {
 public:
  // If `wanted`, it reads the header of the journal in `out`, where there is one. `command` is the
  // one that resumes this sweep.
  Resumption(Path out, Path seed_folder, std::string command, bool wanted);

  const std::string& command() const { return command_; }

  // The sweep that is being resumed, with no kernels.
  const std::optional<Results>& earlier() const { return earlier_; }

  // Leaves only those that the sweep began with: what it has recorded since is no new case.
  void keep_first_seeds(std::vector<Seed>& seeds) const;

  // Gives resumed results their start and their time so far. It refuses to resume any sweep but
  // this one, and refuses a folder that another sweep is using.
  Journal take_journal(Results& results, const std::vector<Seed>& seeds) const;

  // Only once an earlier run's results are gone, or a kill would leave them as this sweep's.
  void begin(Journal& journal, const Results& results, const std::vector<Seed>& seeds) const;

 private:
  Journal::SeedFile file_of(const Seed& seed) const;
  void require_same_sweep(const Results& results, const std::vector<Seed>& seeds) const;

  Path out_;
  Path seed_folder_;
  std::string command_;
  Journal::Header header_;
  std::optional<Results> earlier_;
};

}  // namespace opsweep
