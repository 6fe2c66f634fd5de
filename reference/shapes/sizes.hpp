// The sizes behind an operator's shapes, each named by a letter, and its attributes.
#pragma once

#include <optional>
#include <string_view>

#include "core/operator.hpp"

namespace opsweep::reference {

// A pattern such as "MK" has a letter for each axis. In "*N" the star stands for any other axes,
// and N is the last of all, or the one that the attribute `axis` names.
class Sizes {
 public:
  Sizes(const Operator& op, Attributes given) : op_(&op), attributes_(std::move(given)) {}

  bool has(char letter) const { return letters_.contains(letter); }
  bool has(const char* attribute) const { return attributes_.contains(attribute); }
  std::int64_t operator[](char letter) const { return letters_.at(letter); }
  double number(const char* attribute) const { return attributes_.at(attribute); }
  std::int64_t integer(const char* attribute) const {
    return static_cast<std::int64_t>(number(attribute));
  }

  // Each sets a value unless there is one, and gives the one that stands.
  std::int64_t choose(char letter, std::int64_t size) {
    return letters_.emplace(letter, size).first->second;
  }
  double choose(const char* attribute, double value) {
    return attributes_.emplace(attribute, value).first->second;
  }
  std::int64_t choose_integer(const char* attribute, std::int64_t value) {
    return static_cast<std::int64_t>(choose(attribute, static_cast<double>(value)));
  }

  void choose_star(const Shape& shape) { star_ = star_.value_or(shape); }

  // Chooses "*N" from a shape, which gets more axes if `axis` needs them.
  void choose_rows(Shape shape, bool may_be_empty);

  // The rest throw BadInput with the rule that is broken.
  void require(bool condition, std::string_view rule) const;

  // A size that follows from others, by this formula.
  void derive(char letter, std::int64_t size, std::string_view formula);

  // It keeps a pointer to `tensor`.
  void bind(const std::string& tensor, std::string_view pattern, const Shape& shape);
  void take_usual_attributes();
  void require_attributes() const;

  // From now on a derived size replaces the one that was bound.
  void conform() { conforming_ = true; }

  // The star's axes come first, then the letters in alphabetical order.
  Shape extents() const;
  int first_axis(char letter) const;  // -1 for a star of no axes
  IterationSpace::Axes axes(std::string_view pattern) const;
  Shape shape(std::string_view pattern) const;
  const Attributes& attributes() const { return attributes_; }

  // The elements of the star's axes, and of those among them that come after N.
  std::int64_t rows() const { return element_count(star_.value()); }
  std::int64_t inner() const;

 private:
  [[noreturn]] void refuse(std::string_view rule) const;
  int row_axis(std::int64_t rank);

  const Operator* op_;
  Attributes attributes_;
  std::map<char, std::int64_t> letters_;
  std::optional<Shape> star_;
  std::vector<std::pair<const std::string*, Shape>> bound_;  // the tensors so far, for messages
  bool conforming_ = false;
};

// "[M,K]" or "[...,N]"
std::string pattern_text(std::string_view pattern);

}  // namespace opsweep::reference
