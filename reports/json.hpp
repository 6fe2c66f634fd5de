// results.json. Its schema is docs/results.schema.json.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "reports/results.hpp"

namespace opsweep {

using Json = nlohmann::ordered_json;

constexpr int results_format = 1;

std::string results_json(const Results& results);

// One finding, on one line, for the journal.
std::string finding_line(const Finding& finding);

// The parts that seed files share.
Json device_json(const DeviceInfo& device);
Json number_json(const Number& number);
Json tolerance_json(const Tolerance& tolerance);

// Indented, with a final newline. Bytes that are not UTF-8 become U+FFFD.
std::string json_text(const Json& json);

}  // namespace opsweep
