#include "reports/triage.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.hpp"

namespace opsweep {
namespace {

// One declaration of each kind. Of two, the one that accepts more stands for both.
std::string accepting_chain(const KernelResult& kernel) {
  std::vector<Declaration> chain;
  for (const Finding& finding : kernel.findings) {
    if (!finding.accepted_by) continue;
    const Declaration& advice = *finding.accepted_by;
    const auto known = std::ranges::find(chain, advice.kind, &Declaration::kind);
    if (known == chain.end()) {
      chain.push_back(advice);
    } else if (advice.kind == Declaration::Kind::max_dim ? advice.numbers < known->numbers
                                                         : advice.numbers > known->numbers) {
      *known = advice;
    }
  }
  // Fast math flushes the subnormals of f32 and bf16 by itself.
  if (std::ranges::count(chain, Declaration::Kind::fast_math, &Declaration::kind) > 0 &&
      (kernel.dtype == "f32" || kernel.dtype == "bf16"))
    std::erase(chain, Declaration{Declaration::Kind::flushes_subnormals});
  return spelled(chain);
}

std::string unexplained_faults(const KernelResult& kernel) {
  std::vector<std::string> faults;
  for (const Finding& finding : kernel.findings) {
    if (finding.accepted_by) continue;
    const std::string place = finding.source.empty() ? "" : " at " + finding.source;
    const std::string fault = name_of(finding.cause) + place;
    if (std::ranges::count(faults, fault) == 0) faults.push_back(fault);
  }
  return join(faults, ", ");
}

std::string section(const char* heading, const Results& results,
                    std::string (*text_of)(const KernelResult&)) {
  struct Line {
    const KernelResult* kernel;
    std::string dtypes;
    std::string text;
  };
  std::vector<Line> lines;
  for (const KernelResult& kernel : results.kernels) {
    const std::string text = text_of(kernel);
    if (text.empty()) continue;
    const auto alike = std::ranges::find_if(lines, [&](const Line& line) {
      return line.kernel->name == kernel.name && line.kernel->op == kernel.op && line.text == text;
    });
    if (alike == lines.end()) {
      lines.push_back({&kernel, kernel.dtype, text});
    } else {
      alike->dtypes += " " + kernel.dtype;
    }
  }
  std::string all = lines.empty() ? "" : heading;
  for (const auto& [kernel, dtypes, text] : lines)
    all += printable(fmt::format("  {} ({}, {}): {}\n", kernel->name, kernel->op, dtypes, text));
  return all;
}

}  // namespace

std::string triage_text(const Results& results) {
  return section("no declaration explains:\n", results, unexplained_faults) +
         section("if the failures are meant, add to the kernel or to --declare:\n", results,
                 accepting_chain);
}

}  // namespace opsweep
