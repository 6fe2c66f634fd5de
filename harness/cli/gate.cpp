#include <cstdio>

#include "core/error.hpp"
#include "harness/cli/commands.hpp"
#include "harness/cli/gating.hpp"
#include "reports/gate_output.hpp"

namespace opsweep {

int gate_command(const Arguments& arguments) {
  if (arguments.targets.empty())
    throw BadInput("name the results to judge, as in 'opsweep gate opsweep-out'");
  const std::vector<Run> runs = read_runs(arguments.targets);
  const GateVerdict verdict = gate_verdict(arguments, runs);
  const std::string text = arguments.json
                               ? gate_json_text(verdict)
                               : gate_console_text(verdict, runs, !arguments.baselines.empty());
  std::fwrite(text.data(), 1, text.size(), stdout);
  return verdict.is_open() ? exit_passed : exit_findings;
}

}  // namespace opsweep
