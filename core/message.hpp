// A sentence for the user. It keeps declarations and options as values until it is printed, so that
// a Python user reads `ulps=2` and `shape=` where a C++ user reads `.ulps(2)` and `--shape`.
#pragma once

#include <variant>

#include "core/declaration.hpp"

namespace opsweep {

// A phrase that depends on the front end. message.cpp has the words.
enum class Phrase {
  the_kernel,
  shape_option,
  attribute_option,
  tolerance_options,
  declare_depth,
  where_the_rest_are,
  passes_afresh,
  ask_doctor,
};

class Message {
 public:
  Message() = default;
  Message(std::string text);
  Message(const char* text) : Message(std::string(text)) {}
  Message(Phrase phrase) : parts_{phrase} {}
  Message(Declaration declaration);
  Message(Declaration::Kind kind) : Message(Declaration{kind}) {}

  bool empty() const { return parts_.empty(); }
  std::string text(Spelling spelling = Spelling::cpp) const;
  Message without(Phrase phrase) const;

  Message& operator+=(const Message& more);

  // By their text, since that is all that results keep.
  bool operator==(const Message& other) const { return text() == other.text(); }

 private:
  std::vector<std::variant<std::string, Phrase, Declaration>> parts_;
};

Message operator+(Message first, const Message& second);

using Messages = std::vector<Message>;

std::vector<std::string> texts_of(const Messages& messages, Spelling spelling = Spelling::cpp);

}  // namespace opsweep
