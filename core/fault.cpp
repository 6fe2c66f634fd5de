#include "core/fault.hpp"

#include <algorithm>
#include <iterator>

namespace opsweep {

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

Fault make_fault(Cause cause, Message message, std::string site) {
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

}  // namespace opsweep
