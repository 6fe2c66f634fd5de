#include "reports/json.hpp"

namespace opsweep {
namespace {

// As Json::dump, but a list or an object of numbers alone stands on one line.
void print(const Json& json, std::size_t indent, std::string& text) {
  const auto is_number = [](const Json& item) { return item.is_number(); };
  if (!json.is_structured() || std::all_of(json.begin(), json.end(), is_number)) {
    text += json.dump(-1, ' ', false, Json::error_handler_t::replace);
    return;
  }
  text += json.is_object() ? '{' : '[';
  for (auto item = json.begin(); item != json.end(); ++item) {
    text.append(item == json.begin() ? "\n" : ",\n").append(indent + 2, ' ');
    if (json.is_object()) {
      print(item.key(), 0, text);
      text += ": ";
    }
    print(*item, indent + 2, text);
  }
  text.append("\n").append(indent, ' ') += json.is_object() ? '}' : ']';
}

}  // namespace

std::string json_text(const Json& json) {
  std::string text;
  print(json, 0, text);
  return text + "\n";
}

}  // namespace opsweep
