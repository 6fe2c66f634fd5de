#include "harness/record/findings_channel.hpp"

#include "core/text.hpp"
#include "harness/system/process.hpp"
#include "reports/console.hpp"

namespace opsweep {

void hand_over_findings(const Results& results) {
  const Path file = environment_variable("OPSWEEP_FINDINGS_FILE");
  if (file.empty()) return;
  std::string fields;
  const auto add = [&](const char* key, const std::string& value) {
    fields.append(key).push_back('\0');
    fields.append(printable(value)).push_back('\0');
  };
  add("seed", results.seed);
  add("device", describe(results.device));
  for (const KernelResult& kernel : results.kernels) {
    for (const Finding& finding : kernel.findings) {
      add("finding", finding_text(kernel, finding, {}));
      add("kernel", kernel.name);
      add("op", kernel.op);
      add("dtype", kernel.dtype);
      add("cause", name_of(finding.cause));
      add("case", finding.case_name);
      add("seed_file", finding.seed_file);
    }
  }
  add("end", "");
  replace_file(file, fields);
}

}  // namespace opsweep
