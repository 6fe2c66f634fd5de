// Holds the simulator to the records that scripts/gpu-check has made on real GPUs.
#include "tests/support/catch.hpp"
#include "tests/support/product.hpp"

namespace opsweep::test {
namespace {

Outcome probe(const std::string& record = "") {
  return Project().shell("'" OPSWEEP_RUN_PLUGIN "' '" OPSWEEP_SIM_RUNTIME "' '" OPSWEEP_PROBES
                         "' " +
                         (record.empty() ? "" : "'" + record + "'"));
}

TEST_CASE("the simulator is held to each record from hardware, and the README owns up to none") {
  int records = 0;
  std::error_code none;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(data / "hardware", none)) {
    if (entry.path().filename() != "instructions.txt") continue;
    ++records;
    const Outcome outcome = probe(entry.path());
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
  CHECK(probe(folder.write("same", own.text)).code == 0);

  std::string changed = own.text;
  char& digit = changed.at(changed.find('\n', changed.find("\nprobe\tadd.") + 1) - 1);
  digit = digit == '0' ? '1' : '0';
  const Outcome differs = probe(folder.write("changed", changed));
  CHECK(differs.code == 1);
  CHECK(has(differs.text, "\n1 of "));

  CHECK(probe(folder.write("cut", own.text.substr(0, own.text.find("\nprobe") + 99))).code == 2);
  CHECK(probe(folder.write("empty", "format\t1\n")).code == 2);
}

}  // namespace
}  // namespace opsweep::test
