// results.json. Its schema is docs/results.schema.json.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "reports/results.hpp"

namespace opsweep {

using Json = nlohmann::ordered_json;

constexpr int results_format = 1;

std::string results_json(const Results& results);

// The parts that seed files and the journal share. The header is all but the kernels.
Json header_json(const Results& results);
Json kernel_json(const KernelResult& kernel);
Json device_json(const DeviceInfo& device);
Json number_json(const Number& number);
Json tolerance_json(const Tolerance& tolerance);

// Indented, with a final newline. Bytes that are not UTF-8 become U+FFFD.
std::string json_text(const Json& json);

// The same on one line, with no newline.
std::string json_line(const Json& json);

}  // namespace opsweep
