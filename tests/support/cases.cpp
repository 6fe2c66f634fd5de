#include "tests/support/cases.hpp"

#include <fstream>
#include <sstream>

#include "core/text.hpp"

namespace opsweep::test {

Array array_of(DType dtype, const Values& values, std::optional<Shape> shape) {
  Array array(dtype, shape ? *shape : Shape{std::ssize(values)});
  const Format& format = array.format();
  for (std::int64_t i = 0; i < array.size(); ++i) {
    array.set(i, format.is_float() ? format.from_double(values.at(i))
                                   : format.from_integer(static_cast<std::int64_t>(values.at(i))));
  }
  return array;
}

Values values_of(const Array& array) {
  const Format& format = array.format();
  Values values(array.size());
  for (std::int64_t i = 0; i < array.size(); ++i) values[i] = format.value(array[i]);
  return values;
}

Case make_case(const std::string& op, Arrays inputs, Attributes attributes,
               std::optional<DTypes> dtype) {
  Case c{&built_in_catalogue().find(op), dtype.value_or(inputs[0].dtype()), std::move(inputs),
         std::move(attributes)};
  c.complete();
  return c;
}

Case case_of(const std::string& op, DType dtype, const Values& inputs) {
  Arrays arrays;
  for (const double value : inputs) arrays.push_back(array_of(dtype, {value}));
  return make_case(op, std::move(arrays));
}

std::vector<Expected> expected_of(const Case& c, int output, const Accuracy& accuracy) {
  std::vector<Expected> expected(element_count(c.spec().outputs[output]));
  const auto keep = [&](std::int64_t first, std::span<const Expected> some) {
    std::copy(some.begin(), some.end(), expected.begin() + first);
  };
  c.op->reference(c, output, accuracy)->expect(keep, nullptr);
  return expected;
}

bool identical(double a, double b) {
  return std::isnan(a) ? std::isnan(b) : std::bit_cast<Bits>(a) == std::bit_cast<Bits>(b);
}

std::vector<Values> mod_edges() {
  const auto lines = split(trim(read_file(data / "mod_edges.csv")), '\n');
  std::vector<Values> rows;
  for (std::size_t i = 1; i < lines.size(); ++i) {
    Values& row = rows.emplace_back();
    for (const std::string& cell : split(lines[i], ',')) row.push_back(std::stod(cell));
  }
  return rows;
}

Scratch::Scratch() {
  std::string name = std::filesystem::temp_directory_path() / "opsweep-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make " + name);
  path_ = name;
}

Scratch::~Scratch() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string Scratch::write(const std::string& name, const std::string& content) const {
  std::filesystem::create_directories((path_ / name).parent_path());
  std::ofstream(path_ / name, std::ios::binary) << content;
  return path_ / name;
}

std::string read_file(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

}  // namespace opsweep::test
