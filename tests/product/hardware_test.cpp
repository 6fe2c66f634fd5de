// Holds the simulator to the records that scripts/gpu-check has made on real GPUs.
#include <fmt/core.h>

#include <bit>

#include "core/text.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/product.hpp"

namespace opsweep::test::hardware_test {
namespace {

// `suffix` chooses the plugin, as in instructions_sm90.txt and probes_sm90.so.
Outcome probe(const std::string& arguments = "", const std::string& suffix = "") {
  const std::string plugin = std::filesystem::path(OPSWEEP_PROBES).replace_extension();
  return Project().shell("'" OPSWEEP_RUN_PLUGIN "' '" OPSWEEP_SIM_RUNTIME "' '" + plugin + suffix +
                         ".so' " + arguments);
}

Outcome compare(const std::string& record, const std::string& suffix = "") {
  return probe("'" + record + "'", suffix);
}

// The record with a bit flipped in the last result of the first probe that starts with `ptx`.
std::string with_flipped_bit(std::string record, const std::string& ptx, int bit) {
  const std::size_t end = record.find('\n', record.find("\nprobe\t" + ptx) + 1);
  const std::size_t start = record.rfind(' ', end) + 1;
  const std::uint64_t word = std::stoull(record.substr(start, end - start), nullptr, 16);
  return record.replace(start, end - start, fmt::format("{:x}", word ^ std::uint64_t{1} << bit));
}

// The entries of a table, from its last field.
std::vector<std::uint32_t> decoded(const std::string& text) {
  std::vector<std::uint32_t> entries;
  std::uint32_t entry = 0;
  std::uint32_t difference = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const bool in_hex = text[at] == '(';
    difference += in_hex ? std::stoul(text.substr(at + 1, 8), nullptr, 16) : text[at] - 'P';
    if (in_hex) at = text.find(')', at);
    entries.push_back(entry += difference);
  }
  return entries;
}

TEST_CASE("the simulator is held to each record from hardware, and the README owns up to none") {
  int records = 0;
  std::error_code none;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(data / "hardware", none)) {
    const std::string name = entry.path().stem();
    if (!name.starts_with("instructions")) continue;
    ++records;
    const Outcome outcome = compare(entry.path(), name.substr(std::string("instructions").size()));
    INFO(entry.path() << "\n" << outcome.text);
    CHECK_FALSE(has(read_file(entry), "opsweep simulator"));
    CHECK(outcome.code == 0);
  }
  CHECK(has(read_file(source_root / "README.md"), "Nothing has run on a real GPU yet") ==
        (records == 0));
}

TEST_CASE("a record is compared bit for bit, and a damaged one is refused") {
  const Scratch folder;
  const Outcome own = probe();
  REQUIRE(own.code == 0);
  CHECK(compare(folder.write("same", own.text)).code == 0);

  const Outcome differs = compare(folder.write("changed", with_flipped_bit(own.text, "add.", 0)));
  CHECK(differs.code == 1);
  CHECK(has(differs.text, "\n1 of "));

  CHECK(compare(folder.write("cut", own.text.substr(0, own.text.find("\nprobe") + 99))).code == 2);
  CHECK(compare(folder.write("empty", "format\t1\n")).code == 2);
}

TEST_CASE("a record's approximations get the manual's limits, and its tensor cores get none") {
  const Scratch folder;
  const std::string own = probe().text;
  const auto code_of = [&](const std::string& record) {
    return compare(folder.write("record", record)).code;
  };
  CHECK(code_of(with_flipped_bit(own, "rcp.approx.f32", 0)) == 0);
  CHECK(code_of(with_flipped_bit(own, "rcp.approx.f32", 3)) == 1);
  std::string changed = with_flipped_bit(own, "mma.sync.aligned.m16n8k8.row.col.f32.tf32", 0);
  CHECK(code_of(changed) == 1);
  // The simulator has no rule for this architecture.
  changed.replace(changed.find("\tsm_80"), 6, "\tsm_120");
  CHECK(has(compare(folder.write("record", changed)).text, "left out"));
  CHECK(code_of(changed) == 0);

  const std::string barrier = probe("--barrier").text;
  CHECK(code_of(own + barrier) == 0);
  CHECK(code_of(own + (has(barrier, "completes") ? "barrier\thangs\n" : "barrier\tcompletes\n")) ==
        1);
  CHECK(probe("", "_sm90").code == 0);
  CHECK(compare(folder.write("record", probe("", "_sm90a").text), "_sm90a").code == 0);
}

TEST_CASE("fp8 conversions are compared on sm_90, and the fp8 mma that it emulates is not") {
  const Scratch folder;
  const Outcome own = probe("", "_sm89");
  REQUIRE(own.code == 0);
  const auto code_on = [&](const std::string& architecture, const std::string& changed) {
    std::string record = with_flipped_bit(own.text, changed, 0);
    record.replace(record.find("\tsm_80") + 1, 5, architecture);
    return compare(folder.write("record", record), "_sm89").code;
  };
  CHECK(code_on("sm_90", "cvt.") == 1);
  if (!has(own.text, "\tmma.")) return;  // before CUDA 12.4
  CHECK(code_on("sm_89", "mma.") == 1);
  CHECK(code_on("sm_90", "mma.") == 0);
}

TEST_CASE("the tables give back each result, and checksums of runs of them") {
  const Outcome outcome = probe("--tables 4099 2");
  REQUIRE(outcome.code == 0);
  std::vector<Words> lines;
  for (const std::string& line : split(outcome.text, '\n')) {
    if (line.starts_with("table\trcp.approx.ftz.f32")) lines.push_back(split(line, '\t'));
  }
  REQUIRE(lines.size() == 3);
  const std::vector<std::uint32_t> results = decoded(lines[0].back());
  REQUIRE(results.size() == std::stoul(lines[0][4], nullptr, 16));
  double worst = 0;
  for (std::uint32_t i = 0; i < results.size(); ++i) {
    const double operand = std::bit_cast<float>(0x3f800000 + i * 4099);
    worst = std::max(worst, std::abs(std::bit_cast<float>(results[i]) - 1 / operand));
  }
  CHECK(worst < 0x1p-24);
  // Of 1 / 1, and of the reciprocal of the next number.
  CHECK(decoded(lines[2].back()).at(0x3f800000 >> 22) == 0x3f800000 * 0x9e3779b1 + 0x3f7ffffe);
}

}  // namespace
}  // namespace opsweep::test::hardware_test
