#include "harness/diagnose/fault_record.hpp"

#include "harness/generate/generate.hpp"
#include "harness/record/given.hpp"

namespace opsweep {

void FaultRecord::take(const Fault& seen, const Verdict& verdict) {
  fault = seen;
  passes = verdict.passes;
  schedule = verdict.schedule;
  if (!in_shrunk) name.schedule = schedule;
}

void FaultRecord::set_origin(const std::string& kernel) {
  origin = in_shrunk ? Origin::other_seed : Origin::name;
  if (seed != nullptr && seed->is_of(kernel, fault.cause)) origin = Origin::own_seed;
}

std::int64_t FaultRecord::rank() const {
  if (origin == Origin::name) return number;
  return origin == Origin::own_seed ? -2 : last_rank;
}

Case FaultRecord::make_case() const {
  Case c = in_shrunk ? seed->shrunk.value() : generate(name);
  c.setup.schedule = schedule;
  return c;
}

std::int64_t FaultRecord::case_elements() const {
  const CaseSpec spec = is_given(name) ? make_case().spec() : spec_of(name);
  return spec.on_device().largest_tensor();
}

}  // namespace opsweep
