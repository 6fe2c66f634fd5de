// What `run` does with its journal. Everything here throws BadInput.
#pragma once

#include "harness/cli/arguments.hpp"
#include "harness/record/journal.hpp"
#include "harness/record/seed_file.hpp"

namespace opsweep {

class Resumption {
 public:
  // With --resume, reads the header of the journal in --out, if there is one.
  explicit Resumption(const Arguments& arguments);

  // The sweep that is being resumed, with no kernels.
  const std::optional<Results>& earlier() const { return earlier_; }

  // Leaves only those that the sweep began with: what it has recorded since is no new case.
  void keep_first_seeds(std::vector<Seed>& seeds) const;

  // Refuses to resume any sweep but this one.
  void check(const Results& wanted, const std::vector<Seed>& seeds) const;

  // Gives resumed results their start and their time so far. It refuses an --out that another
  // sweep is using.
  Journal take_journal(Results& results) const;

  // Only once an earlier run's results are gone, or a kill would leave them as this sweep's.
  void begin(Journal& journal, const Results& results, const std::vector<Seed>& seeds) const;

  // The command that goes on from here.
  std::string command() const;

 private:
  const Arguments& arguments_;
  std::optional<Journal::Header> header_;
  std::optional<Results> earlier_;
};

}  // namespace opsweep
