#include "harness/record/given.hpp"

#include "core/text.hpp"
#include "harness/generate/generate.hpp"

namespace opsweep {
namespace {

constexpr std::string_view given_family = "given";

CaseName given_name(const Operator& op, DTypes dtype, std::uint64_t number) {
  CaseName name;
  name.op = &op;
  name.dtype = dtype;
  name.family = given_family;
  name.seed = number;
  return name;
}

}  // namespace

bool is_given(const CaseName& name) { return name.family == given_family; }

Seed given_seed_of(Case c) {
  std::string summary = attributes_text(c.attributes);
  for (const Array& input : std::as_const(c.inputs)) {
    const std::span<const std::byte> bytes = input.bytes();
    summary += bracketed(input.shape());
    summary += content_hash({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  }
  Seed seed;
  seed.name = given_name(*c.op, c.dtype, std::stoull(content_hash(summary).substr(0, 9), {}, 16));
  seed.shrunk = std::move(c);
  return seed;
}

CaseName parse_recorded_name(std::string_view text, const Catalogue& catalogue) {
  const auto parts = split(trim(text), '/');
  if (parts.size() != 4 || parts[2] != given_family) return parse_case_name(text, catalogue);
  CaseName name = given_name(catalogue.find(parts[0]), parse_dtypes(parts[1]),
                             parse_seed(parts[3], "the number of a given case"));
  name.op->require(name.dtype);
  return name;
}

Case original_case(const Seed& seed) {
  return is_given(seed.name) && seed.shrunk ? *seed.shrunk : generate(seed.name);
}

}  // namespace opsweep
