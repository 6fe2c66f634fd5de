// The options that several commands share, checked. Everything here throws BadInput.
#pragma once

#include <set>

#include "harness/cli/arguments.hpp"
#include "harness/sweep/assignment.hpp"

namespace opsweep {

std::int64_t parse_count(const std::optional<std::string>& text, const char* flag,
                         std::int64_t least, std::int64_t most, std::int64_t otherwise);

// "500ms", "30s", "10m" or "8h".
double parse_seconds(const std::string& text, const char* flag);

// --seed or OPSWEEP_SEED; and that, or else a fresh one.
std::optional<std::uint64_t> given_seed(const Arguments& arguments);
std::uint64_t sweep_seed(const Arguments& arguments);

std::optional<Tolerance> parse_tolerance(const Arguments& arguments);

// --attr, whose names are not checked here.
Attributes parse_attributes(const Arguments& arguments);

// --shape and --attr. One of these operators must have each attribute.
Overrides parse_overrides(const Arguments& arguments, const std::set<const Operator*>& operators);

// Opens the device last, so that a wrong call is reported before a missing GPU.
SweepSettings sweep_settings(const Arguments& arguments);

// An operator's name, or a glob that matches at least one.
std::set<const Operator*> match_operators(const std::string& pattern);

// Those that any of these match; with none, all.
std::set<const Operator*> match_operators(const std::vector<std::string>& patterns);

// The kernels of --impl, with their operators, for a command that runs none of them.
std::vector<KernelEntry> load_without_running(const Arguments& arguments);

// --kernel and --dtype.
class KernelFilter {
 public:
  explicit KernelFilter(const Arguments& arguments);

  bool admits(const KernelEntry& kernel) const;

  // Throws NoVerdict if a --kernel matches none of these.
  void require_matches(const std::vector<KernelEntry>& kernels) const;

 private:
  std::vector<std::string> names_;
  std::set<DTypes> dtypes_;
};

}  // namespace opsweep
