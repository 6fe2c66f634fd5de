// Fills in a value from a JSON object, by its list in result_fields.hpp. Keys that it does not know
// are ignored, since a later release may add some. Throws BadInput, which names the place.
#pragma once

#include "core/text.hpp"
#include "reports/json_input.hpp"
#include "reports/result_fields.hpp"

namespace opsweep {

class JsonReader {
 public:
  explicit JsonReader(const Field& object) : object_(object) {}

  void required(const char* key, auto& value, Range range = {}) const {
    read(object_[key], value, range);
  }
  void always(const char* key, auto& value, Range range = {}) const {
    if (const auto found = object_.find(key)) read(*found, value, range);
  }
  void optional(const char* key, auto& value) const { always(key, value); }
  void unbounded(const char* key, double& value) const {
    value = infinity;
    always(key, value);
  }
  void derived(const char* /*key*/, const auto& /*compute*/) const {}
  void object(const char* key, const auto& list_fields, bool /*written*/ = true) const {
    if (const auto found = object_.find(key)) {
      const JsonReader inner(*found);
      list_fields(inner);
    }
  }
  const JsonReader& in_cpp_spelling() const { return *this; }

 private:
  template <class T>
  static void read(const Field& json, T& value, Range range) {
    if constexpr (std::is_same_v<T, bool>) {
      value = json.flag();
    } else if constexpr (std::is_integral_v<T>) {
      value = static_cast<T>(json.count(
          range.least, std::min<std::int64_t>(range.most, std::numeric_limits<T>::max())));
    } else if constexpr (std::is_floating_point_v<T>) {
      value = range.least < 0 ? json.number() : json.non_negative();
    } else if constexpr (NamedEnum<T>) {
      const auto named = find_named<T>(lower(json.text()));
      if (!named) json.must_be("one of " + join(names_of<T>(), ", "));
      value = *named;
    } else if constexpr (std::is_same_v<T, Declaration>) {
      value = Declaration::from_stored(json.text());
    } else if constexpr (std::is_same_v<T, std::string> || requires { value.text(); }) {
      value = T(json.text());
    } else if constexpr (requires { value.push_back({}); }) {
      const std::vector<Field> items = json.items();
      if (std::is_same_v<T, Shape> && items.size() > max_rank) json.must_be("a shape");
      value.resize(items.size());
      for (std::size_t i = 0; i < items.size(); ++i) read(items[i], value[i], range);
    } else {
      const JsonReader inner(json);
      fields(inner, value);
    }
  }

  template <class T>
  static void read(const Field& json, std::optional<T>& value, Range range) {
    read(json, value.emplace(), range);
  }

  // An empty string is no advice.
  static void read(const Field& json, std::optional<Declaration>& value, Range range) {
    if (!json.text().empty()) read(json, value.emplace(), range);
  }

  template <class T, std::size_t Count>
  static void read(const Field& json, std::array<T, Count>& bins, Range range) {
    const std::vector<Field> items = json.items(Count);
    for (std::size_t i = 0; i < Count; ++i) {
      if (std::is_floating_point_v<T> && items[i].type() == JsonNode::Type::null) {
        bins[i] = std::numeric_limits<T>::infinity();
      } else {
        read(items[i], bins[i], range);
      }
    }
  }

  static void read(const Field& json, std::set<std::string>& words, Range /*range*/) {
    for (const Field& item : json.items()) words.insert(item.text());
  }

  static void read(const Field& json, std::map<std::string, std::string>& pairs, Range /*range*/) {
    for (const Field& member : json.members()) pairs[member.key()] = member.text();
  }

  Field object_;
};

}  // namespace opsweep
