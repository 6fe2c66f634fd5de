#include "reports/json_input.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/containers.hpp"
#include "core/error.hpp"

namespace opsweep {
namespace {

using Type = JsonNode::Type;

// Only a message needs a path, so it is searched for and not carried along.
std::optional<std::string> path_to(const JsonNode& from, const JsonNode* wanted) {
  if (&from == wanted) return "";
  for (const JsonNode& child : from.children) {
    const auto rest = path_to(child, wanted);
    if (!rest) continue;
    return from.type == Type::list ? fmt::format("[{}]{}", &child - from.children.data(), *rest)
                                   : fmt::format(".{}{}", child.key, *rest);
  }
  return std::nullopt;
}

}  // namespace

std::string Field::path() const {
  const std::string full = path_to(*root_, node_).value_or("");
  return full.substr(full.starts_with('.') ? 1 : 0);
}

void Field::must_be(const std::string& what) const {
  throw BadInput(
      fmt::format("{} must be {}", node_ == root_ ? "the file" : "'" + path() + "'", what));
}

std::optional<Field> Field::find(std::string_view key) const {
  if (type() != Type::object) must_be("a JSON object");
  for (const JsonNode& child : node_->children) {
    if (child.key == key && child.type != Type::null) return Field(*root_, child);
  }
  return std::nullopt;
}

Field Field::operator[](std::string_view key) const {
  if (const auto found = find(key)) return *found;
  throw BadInput(fmt::format("'{}{}{}' is missing", path(), node_ == root_ ? "" : ".", key));
}

std::vector<Field> Field::members() const {
  if (type() != Type::object) must_be("a JSON object");
  return map_to_vector(node_->children,
                       [&](const JsonNode& child) { return Field(*root_, child); });
}

std::vector<Field> Field::items(std::optional<std::size_t> count) const {
  if (type() != Type::list) must_be("a list");
  if (count && node_->children.size() != *count) must_be(fmt::format("a list of {}", *count));
  return map_to_vector(node_->children,
                       [&](const JsonNode& child) { return Field(*root_, child); });
}

std::vector<Field> Field::items_or_none(std::string_view key) const {
  const auto list = find(key);
  return list ? list->items() : std::vector<Field>();
}

const std::string& Field::text() const {
  if (type() != Type::text) must_be("a string");
  return node_->text;
}

std::string Field::text_or_empty(std::string_view key) const {
  const auto found = find(key);
  return found ? found->text() : "";
}

bool Field::flag() const {
  if (type() != Type::flag) must_be("true or false");
  return node_->integer != 0;
}

double Field::number() const {
  if (type() != Type::integer && type() != Type::real) must_be("a number");
  return node_->real;
}

double Field::non_negative() const {
  if ((type() != Type::integer && type() != Type::real) || node_->real < 0)
    must_be("a number that is not negative");
  return node_->real;
}

std::int64_t Field::count(std::int64_t least, std::int64_t most) const {
  std::optional<std::int64_t> value;
  const double real = node_->real;
  if (type() == Type::integer) value = node_->integer;
  if (type() == Type::real && real == std::trunc(real) && std::abs(real) < 0x1p53)
    value = static_cast<std::int64_t>(real);
  if (!value || *value < least || *value > most)
    must_be(fmt::format("a whole number from {} to {}", least, most));
  return *value;
}

void require_format(const Field& root, int newest) {
  if (const int format = root["format"].integer(1, INT32_MAX); format > newest) {
    throw BadInput(fmt::format("it has format {}, and this opsweep reads up to {}; upgrade opsweep",
                               format, newest));
  }
}

}  // namespace opsweep
