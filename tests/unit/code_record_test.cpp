#include "harness/system/code_record.hpp"

#include "core/error.hpp"
#include "core/text.hpp"
#include "harness/doctor/cuobjdump.hpp"
#include "harness/doctor/plugin_file.hpp"
#include "harness/execute/record_code.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/catch.hpp"

namespace code_record_test {

using namespace opsweep;
using namespace opsweep::doctor;
using namespace opsweep::test;

namespace {

std::string summary(const std::vector<CodeUnit>& units) {
  std::string text;
  for (const CodeUnit& unit : units) {
    text += unit.source + ":";
    for (const DeviceCode& image : unit.images) text += " " + image.text() + ";";
  }
  return text;
}

std::string block(const std::string& kind, const std::string& architecture,
                  const std::string& rest = "") {
  return "\nFatbin " + kind + " code:\n================\narch = sm_" + architecture +
         "\ncode version = [8,7]\n" + rest + "\n";
}

}  // namespace

TEST_CASE("a record of device code is read, and a damaged one is refused") {
  CHECK(summary(parse_code_record("\nsource a b.cu\nelf 90a\nptx 100f 8.7\n")) ==
        "a b.cu: machine code for sm_90a; PTX 8.7 for compute_100f;");
  CHECK(summary(parse_code_record(std::string(3, '\0') + "source c\nvirtual 13.0 750,1000\n")) ==
        "c: code for compute_75; code for compute_100;");
  for (const char* text : {"elf 80", "source a\n", "source a\nelf", "source a\nelf x",
                           "source a\nptx 80 9", "source a\nelf 99999999999", "source a\nlto 80"})
    CHECK_THROWS_AS(parse_code_record(text), BadInput);
}

TEST_CASE("a dry run is recorded only where it settles the code") {
  const Scratch folder;
  const std::vector<Path> kept{folder.write("a.compute_80.ptx", "\n.version 8.7\n.entry k()\n"),
                               folder.write("b.ptx", "\n.version 8.7\n")};
  const auto step = [](const std::string& name, const std::string& more = "") {
    return "#$ fatbinary -64" + more + R"( "--image3=kind=elf,sm=86,file=x")" +
           R"( "--image3=kind=ptx,sm=80,file=y" --embedded-fatbin="/t/)" + name + ".fatbin.c\"\n";
  };
  CHECK(
      summary(parse_code_record(record_code(step("a") + step("b") + step("c", " -link"), kept))) ==
      "a.cu: machine code for sm_86; PTX 8.7 for compute_80;");
  CHECK(record_code(step("a", " --device-c"), kept).empty());
  CHECK(record_code(step("a") + step("unkept"), kept).empty());
  CHECK(record_code("#$ another way to build\n", kept).empty());
}

TEST_CASE("cuobjdump's listing is divided into source files") {
  const std::string named = "identifier = a.cu\n";
  const std::string idle = "identifier = idle.cu\n";
  CHECK(summary(parse_listing(block("elf", "75") + block("elf", "90a", named + " Function k:") +
                              block("ptx", "90", named) + block("elf", "80", idle) +
                              block("ptx", "80", idle) + block("nvvm", "80"))) ==
        "a.cu: machine code for sm_90a; PTX 8.7 for compute_90;");
  const std::string first = block("elf", "80", " Function k:");
  CHECK(parse_listing(first + block("elf", "90", " Function k:")).size() == 1);
  CHECK(parse_listing(first + block("elf", "90", " Function other:")).size() == 2);
  CHECK(parse_listing(block("ptx", "80") + block("ptx", "80")).size() == 2);
  for (const std::string& text : {std::string("hello"), block("ptx", "x")})
    CHECK_THROWS_AS(parse_listing(text), BadInput);
}

TEST_CASE("an answer that rests on whose PTX it is does not read as ok") {
  const auto status = [](const std::string& name, int architecture) {
    const auto units =
        parse_listing(block("elf", "80", name + " Function k:") + block("ptx", "80", name));
    return check_code(units, "it", {architecture}, "there").status;
  };
  CHECK(status("", 75) == Check::Status::problem);
  CHECK(status("", 86) == Check::Status::ok);
  CHECK(status("", 90) == Check::Status::note);
  CHECK(status("identifier = a.cu\n", 90) == Check::Status::ok);
}

}  // namespace code_record_test
