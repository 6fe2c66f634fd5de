#include "core/message.hpp"

#include "core/containers.hpp"

namespace opsweep {
namespace {

const char* words_of(Phrase phrase, bool python) {
  switch (phrase) {
    case Phrase::the_kernel: return python ? "your function" : "the kernel";
    case Phrase::shape_option: return python ? "shape=" : "--shape";
    case Phrase::attribute_option: return python ? "attrs=" : "--attr";
    case Phrase::tolerance_options: return python ? "rtol= and atol=" : "--rtol and --atol";
    case Phrase::declare_depth: return python ? "depth=lambda n: N" : "--declare 'depth(N)'";
    case Phrase::where_the_rest_are:
      return python ? "the rest are in the seed file, if there is one"
                    : "replay with --dump for the rest";
    case Phrase::passes_afresh:
      return python ? "this case passes when it is run again: look for a race, or state that "
                      "calls share"
                    : "a fresh worker passes this case: look for a race, static state or earlier "
                      "damage to the heap";
    case Phrase::ask_doctor: return "; `opsweep doctor` gives the fix";
  }
  return "";
}

}  // namespace

Message::Message(std::string text) {
  if (!text.empty()) parts_.emplace_back(std::move(text));
}

Message::Message(Declaration declaration) { parts_.emplace_back(std::move(declaration)); }

std::string Message::text(Spelling spelling) const {
  std::string all;
  for (const auto& part : parts_) {
    if (const auto* phrase = std::get_if<Phrase>(&part)) {
      all += words_of(*phrase, spelling == Spelling::python);
    } else if (const auto* declaration = std::get_if<Declaration>(&part)) {
      all += declaration->spelled(spelling);
    } else {
      all += std::get<std::string>(part);
    }
  }
  return all;
}

Message Message::without(Phrase phrase) const {
  Message rest = *this;
  std::erase(rest.parts_, decltype(parts_)::value_type(phrase));
  return rest;
}

Message& Message::operator+=(const Message& more) {
  parts_.insert(parts_.end(), more.parts_.begin(), more.parts_.end());
  return *this;
}

Message operator+(Message first, const Message& second) {
  first += second;
  return first;
}

std::vector<std::string> texts_of(const Messages& messages, Spelling spelling) {
  return map_to_vector(messages, [&](const Message& message) { return message.text(spelling); });
}

}  // namespace opsweep
