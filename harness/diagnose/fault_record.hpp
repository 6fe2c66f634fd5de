#pragma once

#include "harness/diagnose/checker.hpp"
#include "harness/record/seed_file.hpp"

namespace opsweep {

// One fault of a kernel, with the case that is to be diagnosed for it.
struct FaultRecord {
  // Best first. A case with a name is better than a shrunk one that was recorded for some other
  // fault, since a new seed file must replay by its name too.
  enum class Origin { own_seed, name, other_seed };

  Fault fault = {};
  CaseName name;
  const Seed* seed = nullptr;  // where the case came from one
  bool in_shrunk = false;      // it was that seed's shrunk case
  Origin origin = Origin::name;
  std::int64_t cases = 1;
  std::vector<CaseName> earlier = {};  // the first and the last case that its worker had run
  std::int64_t number = -1;            // of the case, in the whole sweep; -1 for a recorded one
  std::int64_t first = -1;             // that of the first case to show the fault
  int gpu = 0;

  std::uint64_t schedule = 0;  // which a rerun may have changed from the case's own
  int passes = 0;              // of other runs on the same inputs
  int failures = 0;            // likewise

  // Takes a fault of this case's verdict, with the schedule that showed it.
  void take(const Fault& seen, const Verdict& verdict);

  // Sets `origin`, for a fault of this kernel.
  void set_origin(const std::string& kernel);

  // When a fault shows in several cases, in any shards, the case with the lowest rank is reported.
  std::int64_t rank() const;
  static constexpr std::int64_t last_rank = std::int64_t{1} << 60;

  Case make_case() const;

  // In the largest tensor of the case that `name` stands for.
  std::int64_t case_elements() const;
};

}  // namespace opsweep
