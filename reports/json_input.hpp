// Reads JSON as people save it: with a byte-order mark, CRLF or comments. Everything here throws
// BadInput, which names the place but not the file.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace opsweep {

struct JsonNode {
  enum class Type { null, flag, integer, real, text, list, object };

  Type type = Type::null;
  std::int64_t integer = 0;  // or the flag
  double real = 0;           // of any number
  std::string key;           // in its object
  std::string text;
  std::vector<JsonNode> children;
};

// A value that knows where it is, for messages. It lives as long as its document.
class Field {
 public:
  Field(const JsonNode& root, const JsonNode& node) : root_(&root), node_(&node) {}

  // "kernels[3].cases"; empty for the root.
  std::string path() const;
  [[noreturn]] void must_be(const std::string& what) const;

  JsonNode::Type type() const { return node_->type; }
  const std::string& key() const { return node_->key; }

  // A key whose value is null counts as absent.
  std::optional<Field> find(std::string_view key) const;
  bool has(std::string_view key) const { return find(key).has_value(); }
  Field operator[](std::string_view key) const;

  std::vector<Field> members() const;
  std::vector<Field> items(std::optional<std::size_t> count = {}) const;
  std::vector<Field> items_or_none(std::string_view key) const;

  const std::string& text() const;
  std::string text_or_empty(std::string_view key) const;
  bool flag() const;
  double number() const;
  double non_negative() const;
  std::int64_t count(std::int64_t least, std::int64_t most) const;
  int integer(int least, int most) const { return static_cast<int>(count(least, most)); }

 private:
  const JsonNode* root_;
  const JsonNode* node_;
};

// It refuses nesting past 32, more than 4 million values, and a key that an object has twice.
class JsonDocument {
 public:
  JsonDocument(std::string_view text, int most_mebibytes);

  Field root() const { return {root_, root_}; }

 private:
  JsonNode root_;
};

// Refuses a file whose "format" is past the newest that this release reads.
void require_format(const Field& root, int newest);

}  // namespace opsweep
