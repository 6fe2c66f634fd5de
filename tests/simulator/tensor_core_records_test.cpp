// The dot products that Khattak and Mikaitis recorded on an A100, an Ada and an H100. They are not
// part of this repository: docs/simulator-arithmetic.md says where to put them.
#include <fmt/core.h>

#include <bit>
#include <cctype>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "tests/simulator/support/tensor_core.hpp"
#include "tests/support/catch.hpp"

namespace tensor_core_records_test {
namespace {

namespace fs = std::filesystem;
using Lines = std::vector<std::vector<float>>;

const fs::path checkout = fs::path(OPSWEEP_SIM_SAMPLES) / "../../../..";
const fs::path records = checkout / "../shared/data/tensor-core";

// Each word is the bits of an f32.
Lines read_lines(const fs::path& path, int base) {
  std::ifstream file(path);
  Lines lines;
  for (std::string line; std::getline(file, line);) {
    std::istringstream words(line);
    lines.emplace_back();
    for (std::string word; words >> word;)
      lines.back().push_back(std::bit_cast<float>(uint32_t(std::stoul(word, nullptr, base))));
  }
  return lines;
}

// `input` and `output` are types, as the files name them.
void check_records(const std::string& card, const opsweep::sim::Architecture& architecture,
                   const std::string& input, const std::string& output, bool adds_c = true,
                   Product product = Product::mma) {
  const auto read = [&](char operand, const std::string& type, int base) {
    return read_lines(records / card / input / fmt::format("{}_{}_{}.txt", operand, card, type),
                      base);
  };
  const auto in_ptx = [](std::string type) {
    for (char& letter : type) letter = char(std::tolower(letter));
    return type.starts_with("fp") ? type.erase(1, 1) : type;
  };
  const Lines a = read('a', input, 16);
  const Lines b = read('b', input, 16);
  const Lines c = read('c', "fp32", 2);
  const Lines d = read('d', output, 2);
  CAPTURE(card, input, output);
  REQUIRE(d.size() >= 250);
  std::vector<Dot> dots(d.size());
  for (size_t i = 0; i < d.size(); ++i) dots[i] = {a.at(i), b.at(i), adds_c ? c.at(i).at(0) : 0};
  const std::vector<float> got =
      run_dots(architecture, in_ptx(input), in_ptx(output), dots, product);
  size_t matched = 0;
  for (size_t i = 0; i < d.size(); ++i)
    matched += std::bit_cast<uint32_t>(got[i]) == std::bit_cast<uint32_t>(d[i].at(0)) ? 1 : 0;
  CHECK(matched == d.size());
}

constexpr const char* no_records = "there is no shared/data/tensor-core beside the checkout";

}  // namespace

TEST_CASE("mma gives every recorded result of the A100 and the H100, bit for bit") {
  if (!fs::exists(records)) return opsweep::test::skip(no_records);
  for (const auto& [input, output] :
       {std::pair("fp16", "fp32"), {"fp16", "fp16"}, {"bf16", "fp32"}, {"tf32", "fp32"}}) {
    check_records("A100", opsweep::sim::sm_80, input, output);
    check_records("H100", opsweep::sim::sm_90, input, output);
  }
}

TEST_CASE("mma gives every recorded fp8 result of the Ada and the H100, bit for bit") {
  if (!fs::exists(records)) return opsweep::test::skip(no_records);
  for (const char* input : {"E4M3", "E5M2"}) {
    check_records("Ada", opsweep::sim::sm_89, input, "fp32");
    // These were recorded with wgmma and no addend.
    check_records("H100", opsweep::sim::sm_90, input, "fp32", false);
  }
}

TEST_CASE("wgmma gives every recorded result of the H100, bit for bit") {
  if (!fs::exists(records)) return opsweep::test::skip(no_records);
  for (const auto& [input, output] :
       {std::pair("fp16", "fp32"), {"fp16", "fp16"}, {"bf16", "fp32"}, {"tf32", "fp32"}})
    check_records("H100", opsweep::sim::sm_90, input, output, true, Product::wgmma);
  for (const char* input : {"E4M3", "E5M2"})
    check_records("H100", opsweep::sim::sm_90, input, "fp32", false, Product::wgmma);
}

}  // namespace tensor_core_records_test
