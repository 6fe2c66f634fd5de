// A case's name must mean the same bits on every compiler, machine and later release.

#include <fmt/core.h>

#include "core/error.hpp"
#include "core/text.hpp"
#include "harness/generate/generate.hpp"
#include "reference/user/user_operator.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/catch.hpp"

namespace opsweep::test {
namespace {

// FNV-1a, a word at a time.
struct Hash {
  std::uint64_t value = 0xcbf29ce484222325;
  void add(std::uint64_t word) { value = std::rotl((value ^ word) * 0x100000001b3, 29); }
};

void add_case(Hash& hash, const Case& c) {
  const CaseSpec spec = c.spec();
  for (std::size_t tensor = 0; tensor < c.setup.layouts.size(); ++tensor) {
    const Shape& shape = spec.shape(tensor);
    hash.add(shape.size());
    for (const std::int64_t extent : shape) hash.add(extent);
    for (const std::int64_t stride : c.setup.layouts[tensor].strides(shape)) hash.add(stride);
    hash.add(c.setup.layouts[tensor].offset);
  }
  hash.add(c.setup.poison);
  for (const auto& [name, value] : c.attributes) hash.add(std::bit_cast<Bits>(value));
  for (const Array& input : c.inputs) {
    for (std::int64_t i = 0; i < input.size(); ++i) hash.add(input[i]);
  }
}

// Every kind of shape, plain and under the suffixes that draw anything.
std::string hash_line(const Operator& op, const Family& family) {
  std::vector<std::string> suffixes{"@broadcast=1@strided=1", "@finite=1@unaligned=1",
                                    "@broadcast=1@shape0=3x5x7"};
  if (!op.is_pointwise() && !op.axes[0].starts_with("[...")) {
    const auto rank = op.axes[0] == "[]" ? 0 : std::ranges::count(op.axes[0], ',') + 1;
    suffixes[2] = "@shape0=" + shape_word(Shape(rank, 6));
  }
  if (op.has_attribute("axis")) suffixes[0] += "@axis=1";
  std::string line = op.name + " " + family.name;
  for (const DTypes dtype : op.dtypes) {
    if (!family.applies_to(dtype)) continue;
    Hash hash;
    for (std::uint64_t i = 0; i < 32; ++i) {
      const std::uint64_t seed = i < 16 ? i : 0xfedcba9876543210 + i;
      const std::string name = fmt::format("{}/{}/{}/{}{}", op.name, name_of(dtype), family.name,
                                           seed, i < 16 ? "" : suffixes[i % 3]);
      // A pinned shape may break a rule, as 6 does where a block has 32 values. It must stay so.
      const auto refusal =
          message_of<BadInput>([&] { add_case(hash, generate(case_named(name))); });
      REQUIRE((refusal.empty() || name.find("@shape0") != std::string::npos));
      if (!refusal.empty()) hash.add(1);
    }
    line += fmt::format(" {}={:08x}", name_of(dtype), hash.value >> 32);
  }
  return line;
}

TEST_CASE("every family's names mean what they were pinned to, and none has gone") {
  const auto pinned = split(trim(read_file(data / "family_hashes.txt")), '\n');
  std::vector<std::string> lines;
  for (const Operator* op : built_in_catalogue().all()) {
    for (const Family& family : op->families) lines.push_back(hash_line(*op, family));
  }
  const auto missing = [](const auto& from, const auto& in) {
    std::string text;
    for (const std::string& line : from) {
      if (std::find(in.begin(), in.end(), line) == in.end()) text += "\n" + line;
    }
    return text;
  };
  INFO("changed or gone, which a release must never allow:" << missing(pinned, lines));
  // Not through Catch2, which would wrap them.
  if (const std::string fresh = missing(lines, pinned); !fresh.empty()) {
    fmt::print("not pinned; add the lines of a new family to family_hashes.txt:{}\n", fresh);
  }
  CHECK(missing(pinned, lines).size() + missing(lines, pinned).size() == 0);
}

// Families that were added together are pinned together.
enum class Group { ordinary, hard_values, probing, outlier };

Group group_of(const std::string& family) {
  const std::set<std::string> probing{"filled",  "cancel",    "extreme",
                                      "shifted", "shifted_2", "spikes"};
  if (family == "outlier") return Group::outlier;
  if (probing.contains(family)) return Group::probing;
  const bool is_hard =
      family.starts_with("large_") || family.starts_with("nonfinite_") || family == "full_width";
  return is_hard ? Group::hard_values : Group::ordinary;
}

// Every family and kind of shape: plain, broadcast, and with the last input's shape given. A name
// that the operator refuses must stay refused.
std::uint32_t user_operator_hash(const Operator& op, Group group) {
  Hash hash;
  for (const Family& family : op.families) {
    if (group_of(family.name) != group) continue;
    for (const char c : family.name) hash.add(c);
    for (std::uint64_t i = 0; i < 48; ++i) {
      CaseName name;
      name.op = &op;
      name.dtype = std::array{DType::f32, DType::bf16, DType::f64, DType::f16, DType::i32}[i % 5];
      if (!family.applies_to(name.dtype)) continue;
      name.family = family.name;
      name.seed = i < 16 ? i : 0xfedcba9876543210 + i;
      name.broadcast = name.strided = i / 16 == 1;
      if (i >= 32) name.overrides.shapes[std::ssize(op.inputs) - 1] = Shape(i % 4, 6);
      hash.add(message_of<BadInput>([&] { add_case(hash, generate(name)); }).empty() ? 1 : 0);
    }
  }
  return hash.value >> 32;
}

TEST_CASE("the names of a user operator's cases mean what they were pinned to") {
  const std::tuple<const char*, const char*, std::uint32_t, std::uint32_t> pinned[] = {
      {"f(x) -> y", "rw", 0xbdbfe1fc, 0xcbf29ce4},
      {"f(dy, a, b; k = 1 or 2) -> y", "rrrnw", 0xf8df768e, 0xcbf29ce4},
      {"f(x, scale[]) -> y i8", "rrw", 0xdc7eabef, 0xcbf29ce4},
      {"f(x[...,N], bias[N]) -> y[...,N]", "rrw", 0x3594cb61, 0xcbf29ce4},
      {"f(x[...,N], r[...,N], w[N] f32; eps = 1e-5 or 1e-6) -> y[...,N], s[N]", "iiiroo",
       0x33b3472e, 0xc5255617},
      {"f(a[M,K], b[K,N]) -> y[M,N]", "iio", 0xf270ec93, 0xfd012587},
      {"f(x[...,2*H], w[H,H]) -> y[...,H]", "iio", 0x7db856a4, 0x3abcfa1b},
      {"f(x[...,4096], mask[...,1] i8 < 2) -> y[...]", "iio", 0x653eb2a4, 0xb0e3835d},
      {"f(t[V,2*H], id i32 < V; k = 3 or 9) -> y[...,H-k]", "irno", 0x3160d4f3, 0x9b3ac934},
      {"f(w[R], x[...,C,W+R]; stride = 1 or 2) -> y[...,C,(W-R)/stride+1]", "iino", 0x545ca03a,
       0x10daac7}};
  Hash probing, outlier;
  for (const auto& [signature, parameters, ordinary, hard] : pinned) {
    const auto op = reference::user_operator(signature, parameters, "mine.cu:1", {});
    INFO(signature);
    CHECK(user_operator_hash(*op, Group::ordinary) == ordinary);
    CHECK(user_operator_hash(*op, Group::hard_values) == hard);
    probing.add(user_operator_hash(*op, Group::probing));
    outlier.add(user_operator_hash(*op, Group::outlier));
  }
  const auto attention = reference::user_operator(
      "f(q[...,D], k[S,D], v[S,D]; scale = 0.5) -> y[...,D]", "iiiro", "mine.cu:1", {});
  probing.add(user_operator_hash(*attention, Group::probing));
  CHECK(probing.value == 0x414bb49f81ac237c);
  CHECK(outlier.value == 0x10b60bdeac753154);
}

TEST_CASE("the names of cases with a user's structured inputs mean what they were pinned to") {
  const std::tuple<const char*, const char*, std::uint64_t> pinned[] = {
      {"f(x[T,D], offsets[S] i32 offsets(T)) -> y[T,D]", "iio", 0x782bb74a48e87329},
      {"f(x[N], ids[...,K] i64 distinct < N) -> y[...,K]", "iio", 0xe16e74b01bc0859f},
      {"f(x[N], ids[K] i16 distinct < N or -1) -> y[K]", "iio", 0xbe6b3772f96feef4},
      {"f(x[M,V], labels[M] i64 < V or skip; skip = -100 or 0) -> y[M]", "iino",
       0xf7a54a63dd08691c},
      {"f(k[P,Z,D], table[B,T] i32 pages(P,Z,lengths), lengths[B] i32) -> y[B,D]", "iiio",
       0xb15bbf37233e0bff},
      {"f(p[...,V] probabilities) -> y[...]", "io", 0x49b4847a04074a48},
      {"f(x[2*H], w[H] u8 packed, scale[] e8m0) -> y[] e4m3", "iiio", 0x9df14ef0a9521d03}};
  for (const auto& [signature, parameters, expected] : pinned) {
    const auto op = reference::user_operator(signature, parameters, "mine.cu:1", {});
    Hash hash;
    for (const Group group : {Group::ordinary, Group::hard_values, Group::probing})
      hash.add(user_operator_hash(*op, group));
    INFO(signature);
    CHECK(hash.value == expected);
  }
}

}  // namespace
}  // namespace opsweep::test
