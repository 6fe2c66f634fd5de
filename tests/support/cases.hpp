// Small cases, written out by hand.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/case_name.hpp"

namespace opsweep::test {

using Values = std::vector<double>;

inline const std::filesystem::path source_root = OPSWEEP_SOURCE;
inline const std::filesystem::path data = source_root / "tests/data";

inline const std::vector<DType> floats{DType::f16, DType::bf16, DType::f32, DType::f64};

inline CaseName case_named(std::string_view text) {
  return parse_case_name(text, built_in_catalogue());
}

// Rounded to the dtype. The shape is a vector's unless one is given.
Array array_of(DType dtype, const Values& values, std::optional<Shape> shape = {});
Values values_of(const Array& array);

// Its dtype is that of the first input unless one is given. Attributes that are left out take
// their usual values.
Case make_case(const std::string& op, Arrays inputs, Attributes attributes = {},
               std::optional<DTypes> dtype = {});

// One element of each input.
Case case_of(const std::string& op, DType dtype, const Values& inputs);

std::vector<Expected> expected_of(const Case& c, int output, const Accuracy& accuracy = {});

// Equal, with NaN equal to NaN and the two zeros apart.
bool identical(double a, double b);

// The rows of mod_edges.csv: a, b, mod, fmod, floor_q, trunc_q.
std::vector<Values> mod_edges();

// An empty folder that goes with this object.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  std::string operator/(const std::string& name) const { return path_ / name; }
  std::string write(const std::string& name, const std::string& content) const;

 private:
  std::filesystem::path path_;
};

std::string read_file(const std::filesystem::path& path);

// The message of the exception that it throws, or "".
template <class Error, class Body>
std::string message_of(Body body) {
  try {
    body();
  } catch (const Error& error) {
    return error.what();
  }
  return {};
}

inline bool has(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

}  // namespace opsweep::test
