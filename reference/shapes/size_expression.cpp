#include "reference/shapes/size_expression.hpp"

#include <fmt/core.h>

#include <cctype>
#include <charconv>
#include <cmath>

#include "core/error.hpp"
#include "core/shape.hpp"
#include "core/text.hpp"

namespace opsweep::reference {
namespace {

constexpr int most_depth = 32;
// By rising precedence.
constexpr std::string_view operators[][2] = {{"+", "-"}, {"*", "/"}};

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_of_name(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

}  // namespace

bool Scanner::at_end() { return (rest_ = trim(rest_)).empty(); }

bool Scanner::take(std::string_view token) {
  if (at_end() || !rest_.starts_with(token)) return false;
  if (token == "-" && rest_.starts_with("->")) return false;
  const std::string_view after = rest_.substr(token.size());
  if (is_of_name(token.back()) && !after.empty() && is_of_name(after[0])) return false;
  rest_ = after;
  return true;
}

std::optional<std::string> Scanner::take_name() {
  if (at_end() || !is_of_name(rest_[0]) || is_digit(rest_[0])) return {};
  std::string word;
  for (; !rest_.empty() && is_of_name(rest_[0]); rest_.remove_prefix(1)) word += rest_[0];
  return word;
}

std::optional<double> Scanner::take_number() {
  if (at_end()) return {};
  double value = 0;
  const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
  if (error != std::errc() || !std::isfinite(value)) return {};
  rest_.remove_prefix(end - rest_.data());
  return value;
}

void Scanner::refuse(std::string_view wanted) {
  throw BadInput(at_end() ? fmt::format("expected {} at the end", wanted)
                          : fmt::format("expected {} before '{}'", wanted, rest_.substr(0, 40)));
}

void Scanner::expect(std::string_view token) {
  if (!take(token)) refuse(fmt::format("'{}'", token));
}

std::string Scanner::name(std::string_view what) {
  if (auto word = take_name()) return *word;
  refuse(what);
}

SizeExpression::SizeExpression(Scanner& scanner) { operations(scanner, 0, 0); }

void SizeExpression::operations(Scanner& scanner, std::size_t precedence, int depth) {
  if (precedence == std::size(operators)) return factor(scanner, depth);
  const auto [first, second] = operators[precedence];
  operations(scanner, precedence + 1, depth);
  for (bool is_first = false; (is_first = scanner.take(first)) || scanner.take(second);) {
    text_ += is_first ? first : second;
    operations(scanner, precedence + 1, depth);
    postfix_.emplace_back(is_first ? first : second);
  }
}

void SizeExpression::factor(Scanner& scanner, int depth) {
  if (scanner.take("(")) {
    if (depth == most_depth) scanner.refuse("fewer parentheses");
    text_ += '(';
    operations(scanner, 0, depth + 1);
    scanner.expect(")");
    text_ += ')';
    return;
  }
  if (const auto name = scanner.take_name()) {
    names_.insert(postfix_.emplace_back(*name));
  } else {
    Scanner before = scanner;
    const double number = scanner.take_number().value_or(-1);
    if (number < 0 || number > max_case_elements || number != std::trunc(number))
      before.refuse("a size, such as N, 64 or 2*H,");
    postfix_.push_back(std::to_string(static_cast<std::int64_t>(number)));
  }
  text_ += postfix_.back();
}

std::optional<std::int64_t> SizeExpression::value(const Bindings& bindings) const {
  if (const auto size = bindings.sizes.find(text_); size != bindings.sizes.end())
    return size->second;
  std::vector<double> stack;
  for (const std::string& token : postfix_) {
    if (is_digit(token[0])) {
      stack.push_back(std::stod(token));
    } else if (bindings.sizes.contains(token)) {
      stack.push_back(static_cast<double>(bindings.sizes.at(token)));
    } else if (is_of_name(token[0])) {
      if (!bindings.has(token)) return {};
      const double attribute = stack.emplace_back(bindings.attributes.at(token));
      if (attribute != std::trunc(attribute) || std::abs(attribute) >= 0x1p53) return {};
    } else {
      const double right = stack.back();
      stack.pop_back();
      double& left = stack.back();
      left = token == "+"   ? left + right
             : token == "-" ? left - right
             : token == "*" ? left * right
                            : std::floor(left / right);
    }
  }
  if (!(std::abs(stack.back()) < 0x1p53)) return {};
  return static_cast<std::int64_t>(stack.back());
}

std::optional<std::string> SizeExpression::unknown(const Bindings& bindings) const {
  std::optional<std::string> found;
  for (const std::string& name : names_) {
    if (bindings.has(name)) continue;
    if (found) return {};
    found = name;
  }
  return found;
}

std::int64_t SizeExpression::solve(Bindings bindings, const std::string& name,
                                   std::int64_t size) const {
  std::int64_t least = 1;
  for (std::int64_t most = max_device_elements; least < most;) {
    const std::int64_t middle = bindings.sizes[name] = (least + most) / 2;
    if (value(bindings).value_or(size) >= size) {
      most = middle;
    } else {
      least = middle + 1;
    }
  }
  return least;
}

}  // namespace opsweep::reference
