#include "tests/simulator/support/checked_kernel.hpp"

Outcome run_checked(const CheckedKernel& kernel, uint64_t schedule, int garbage) {
  constexpr size_t words = 16384;
  const Buffer<uint32_t> output(words);
  const Case run({.regions = {{"output y", output.data(), 4 * words, 4, 0, 0}},
                  .step_budget = 5'000'000,
                  .schedule = schedule,
                  .garbage = garbage});
  const PtxKernel linked(R"(
    .reg .b32 %b, %own; .reg .pred %first;
    mov.u32 %b, %ctaid.x; setp.eq.u32 %first, %t, 0; mov.u32 %own, s; mad.lo.u32 %own, %t, 4, %own;
  )" + kernel.body,
                         ".file 1 \"k.cu\"\n.shared .align 16 .b8 s[4096];");
  Outcome outcome;
  if (linked.run(output.data(), kernel.threads, kernel.blocks) == cudaSuccess)
    outcome.output = output.read();
  RUNTIME(opsweep_sim_end)();
  for (const char* kind : {"race", "uninitialized_read", "bad_sync", "timeout", "out_of_bounds",
                           "misaligned", "crash", "unsimulated"}) {
    for (const Report& report : run.reports(kind)) outcome.faults.push_back(report);
  }
  return outcome;
}

Verdicts verdicts(const CheckedKernel& kernel) {
  Verdicts all;
  for (int schedule = 0; schedule < 13; ++schedule) {
    std::string kinds;
    for (const Report& fault : run_checked(kernel, schedule, schedule % 3).faults)
      kinds += (kinds.empty() ? "" : "+") + fault.kind;
    all.insert(kinds);
  }
  return all;
}
