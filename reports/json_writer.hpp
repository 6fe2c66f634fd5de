// Adds a value's fields to a JSON object, by its list in result_fields.hpp.
#pragma once

#include <fmt/core.h>

#include "reports/json.hpp"
#include "reports/result_fields.hpp"

namespace opsweep {

class JsonWriter {
 public:
  explicit JsonWriter(Json& object, Spelling spelling = Spelling::cpp)
      : object_(object), spelling_(spelling) {}

  void always(const char* key, const auto& value, Range /*range*/ = {}) const {
    object_[key] = json_of(value);
  }
  void required(const char* key, const auto& value, Range /*range*/ = {}) const {
    always(key, value);
  }
  void optional(const char* key, const auto& value) const {
    if (!is_blank(value)) always(key, value);
  }
  template <class T>
  void optional(const char* key, const std::optional<T>& value) const {
    if (value) always(key, *value);
  }
  // Three digits are enough for a plot. Rounding keeps the order, so maxima merge as they would
  // have.
  template <std::size_t Count>
  void optional(const char* key, std::array<double, Count> bins) const {
    for (double& bin : bins) bin = std::stod(fmt::format("{:.3g}", bin < 1e-30 ? 0 : bin));
    if (!is_blank(bins)) always(key, bins);
  }
  void unbounded(const char* key, double value) const { always(key, value); }
  void derived(const char* key, const auto& compute) const { always(key, compute()); }
  void object(const char* key, const auto& list_fields, bool written = true) const {
    if (!written) return;
    const JsonWriter inner(object_[key], spelling_);
    list_fields(inner);
  }
  JsonWriter in_cpp_spelling() const { return JsonWriter(object_); }

 private:
  template <class T>
  static bool is_blank(const T& value) {
    if constexpr (std::is_arithmetic_v<T>) {
      return value == T{};
    } else {
      return value.empty();
    }
  }
  template <class T, std::size_t Count>
  static bool is_blank(const std::array<T, Count>& bins) {
    return bins == std::array<T, Count>{};
  }

  template <class T>
  Json json_of(const T& value) const {
    if constexpr (NamedEnum<T>) {
      return name_of(value);
    } else if constexpr (std::is_same_v<T, Declaration>) {
      return value.spelled(spelling_);
    } else if constexpr (std::is_same_v<T, Message>) {
      return value.text(spelling_);
    } else if constexpr (std::is_same_v<T, ReasonCode>) {
      return value.text();
    } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string> ||
                         std::is_same_v<T, std::map<std::string, std::string>>) {
      return value;
    } else if constexpr (requires { value.begin(); }) {
      Json items = Json::array();
      for (const auto& item : value) items.push_back(json_of(item));
      return items;
    } else {
      Json json = Json::object();
      const JsonWriter inner(json, spelling_);
      fields(inner, const_cast<T&>(value));  // the lists are for reading too
      return json;
    }
  }

  Json& object_;
  Spelling spelling_;
};

}  // namespace opsweep
