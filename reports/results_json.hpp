// results.json, to text and back.
#pragma once

#include "reports/results.hpp"

namespace opsweep {

constexpr int results_format = 1;

std::string results_json(const Results& results, Spelling spelling = Spelling::cpp);

// Throws BadInput, which names the place but not the file. It also refuses results that contradict
// themselves, such as a pass with a finding.
Results parse_results(std::string_view text);

}  // namespace opsweep
