#include "core/fault.hpp"

#include <algorithm>
#include <iterator>

namespace opsweep {
namespace {

constexpr const char* cause_names[] = {
    "wrong_value",    "wrong_step",    "special_value", "unwritten_output",
    "input_modified", "out_of_bounds", "misaligned",    "uninitialized_read",
    "race",           "bad_sync",      "wrong_stream",  "nondeterministic",
    "launch_error",   "crash",         "timeout"};
static_assert(std::size(cause_names) == static_cast<int>(Cause::timeout) + 1);

}  // namespace

const char* name_of(Cause cause) { return cause_names[static_cast<int>(cause)]; }

std::optional<Cause> find_cause(std::string_view name) {
  for (int i = 0; i < std::ssize(cause_names); ++i) {
    if (name == cause_names[i]) return static_cast<Cause>(i);
  }
  return std::nullopt;
}

bool is_of_outputs(Cause cause) {
  return cause == Cause::wrong_value || cause == Cause::wrong_step ||
         cause == Cause::special_value || cause == Cause::unwritten_output;
}

bool hides(Cause root, Cause symptom) {
  const bool in_results = is_of_outputs(symptom) || symptom == Cause::nondeterministic;
  const bool stale = symptom == Cause::uninitialized_read;
  switch (root) {
    case Cause::bad_sync: return in_results || stale || symptom == Cause::race;
    case Cause::race:
    case Cause::wrong_stream: return in_results || stale;
    case Cause::uninitialized_read: return in_results;
    default: return false;
  }
}

Fault make_fault(Cause cause, std::string message, std::string site) {
  Fault fault;
  fault.cause = cause;
  fault.message = std::move(message);
  fault.site = std::move(site);
  return fault;
}

const Fault* find_fault(const Faults& faults, const Fault& like) {
  for (const Fault& fault : faults) {
    if (fault.same_as(like)) return &fault;
  }
  return nullptr;
}

bool has_cause(const Faults& faults, Cause cause) {
  return std::any_of(faults.begin(), faults.end(),
                     [&](const Fault& fault) { return fault.cause == cause; });
}

void keep_roots(Faults& faults) {
  for (const Cause root :
       {Cause::bad_sync, Cause::race, Cause::wrong_stream, Cause::uninitialized_read}) {
    if (!has_cause(faults, root)) continue;
    std::erase_if(faults, [&](const Fault& fault) { return hides(root, fault.cause); });
  }
}

}  // namespace opsweep
