// What some of one kernel's cases came to. It does not grow with the number of cases.
#pragma once

#include "harness/diagnose/checker.hpp"
#include "harness/record/seed_file.hpp"

namespace opsweep {

// A fault, with the first of the best cases that showed it.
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

  // Of two fault records of one fault, in any shards, the finding is made from the one with less.
  std::int64_t rank() const;

  Case make_case() const;

  // In the largest tensor of the case that `name` stands for.
  std::int64_t case_elements() const;
};

struct KernelStats {
  std::int64_t cases = 0;
  std::int64_t recorded_cases = 0;
  std::int64_t elements = 0;
  std::int64_t patterns = 0;      // of the input's bits, from the family that counts through them
  std::int64_t failed_cases = 0;  // of `cases`
  std::int64_t rerun = 0;
  std::int64_t varied = 0;
  Seconds seconds;
  LaunchTimes launches;
  ErrorSummary errors;
  std::set<std::string> approximate;
  std::vector<FaultRecord> records;
  std::optional<CaseName> first_failed;
  std::optional<NoVerdict> obstacle;  // what ended these cases early
  std::string objection;              // why a seed did not apply

  void add(const Verdict& verdict);
  void add(const FaultRecord& record);

  // The cases that came next.
  void add(const KernelStats& later);

  // Makes too many hangs an obstacle.
  void weigh_hangs();
};

}  // namespace opsweep
