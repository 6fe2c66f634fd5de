// JSON as opsweep writes it.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace opsweep {

using Json = nlohmann::ordered_json;

// Indented, with a final newline. Bytes that are not UTF-8 become U+FFFD.
std::string json_text(const Json& json);

}  // namespace opsweep
