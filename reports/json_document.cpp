// nlohmann's parser, building JsonNodes. Its own tree takes twice as long to build, and with a
// callback to watch the depth it takes quadratic time.
#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "reports/json_input.hpp"

namespace opsweep {
namespace {

using Type = JsonNode::Type;

constexpr std::size_t most_nesting = 32;
constexpr std::size_t most_values = 4'000'000;

class Builder {
 public:
  JsonNode finish() { return std::move(values_.at(0)); }

  bool null() { return add(Type::null, 0, 0); }
  bool boolean(bool value) { return add(Type::flag, value ? 1 : 0, 0); }
  bool number_integer(std::int64_t value) {
    return add(Type::integer, value, static_cast<double>(value));
  }
  bool number_unsigned(std::uint64_t value) {
    return add(value > INT64_MAX ? Type::real : Type::integer, static_cast<std::int64_t>(value),
               static_cast<double>(value));
  }
  bool number_float(double value, const std::string& /*text*/) { return add(Type::real, 0, value); }
  bool string(std::string& text) {
    add(Type::text, 0, 0);
    values_.back().text = text;
    return true;
  }
  static bool binary(nlohmann::json::binary_t& /*bytes*/) { return false; }
  bool key(std::string& text) {
    key_ = text;
    return true;
  }
  bool start_object(std::size_t /*size*/) { return open(Type::object); }
  bool start_array(std::size_t /*size*/) { return open(Type::list); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }

  static bool parse_error(std::size_t position, const std::string& /*token*/,
                          const nlohmann::json::exception& error) {
    const std::string_view what = error.what();
    const std::string_view cause = what.substr(what.find("] ") + 2, 200);
    throw BadInput(fmt::format(
        "it is cut short or is not JSON ({}{})", cause,
        cause.find(" at line ") == std::string::npos ? fmt::format(" at byte {}", position) : ""));
  }

 private:
  bool add(Type type, std::int64_t integer, double real) {
    if (++count_ > most_values) throw BadInput("it holds more than 4 million values");
    values_.push_back({type, integer, real, std::exchange(key_, {}), {}, {}});
    return true;
  }

  bool open(Type type) {
    if (open_.size() == most_nesting) refuse("it is nested more than 32 deep");
    add(type, 0, 0);
    open_.push_back(std::ssize(values_));
    return true;
  }

  bool close() {
    const auto first = values_.begin() + open_.back();
    if (first[-1].type == Type::object) {
      keys_.clear();
      for (auto member = first; member != values_.end(); ++member) keys_.emplace_back(member->key);
      std::ranges::sort(keys_);
      if (const auto twice = std::ranges::adjacent_find(keys_); twice != keys_.end())
        refuse(fmt::format("the key '{}' is given twice", *twice));
    }
    first[-1].children.assign(std::move_iterator(first), std::move_iterator(values_.end()));
    values_.erase(first, values_.end());
    open_.pop_back();
    return true;
  }

  [[noreturn]] void refuse(const std::string& problem) const {
    std::string path;
    for (std::size_t i = 1; i < std::min<std::size_t>(open_.size(), 6); ++i) {
      path += values_[open_[i - 1] - 1].type == Type::list
                  ? fmt::format("[{}]", open_[i] - 1 - open_[i - 1])
                  : fmt::format("{}{}", i > 1 ? "." : "", values_[open_[i] - 1].key);
    }
    throw BadInput(path.empty() ? problem : fmt::format("{} in '{}'", problem, path));
  }

  std::vector<JsonNode> values_;      // each open list or object, followed by its values so far
  std::vector<std::ptrdiff_t> open_;  // where those values start
  std::vector<std::string_view> keys_;
  std::string key_;
  std::size_t count_ = 0;
};

}  // namespace

JsonDocument::JsonDocument(std::string_view text, int most_mebibytes) {
  if (text.size() > static_cast<std::size_t>(most_mebibytes) << 20)
    throw BadInput(fmt::format("it is past the limit of {} MiB", most_mebibytes));
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
    throw BadInput("it is saved as UTF-16; save it as UTF-8");
  // The parser would take this for the end, and ignore whatever follows.
  if (const std::size_t zero = text.find('\0'); zero != std::string::npos)
    throw BadInput(fmt::format("it is cut short or is not JSON (byte {} is zero)", zero + 1));
  Builder builder;
  nlohmann::json::sax_parse(text, &builder, nlohmann::json::input_format_t::json, true, true);
  root_ = builder.finish();
}

}  // namespace opsweep
