// Where a plugin's architectures are learnt: the build's record, cuobjdump, or the header's record.
#include "harness/system/code_record.hpp"
#include "tests/support/doctor_plugins.hpp"

namespace code_sources_test {

using namespace opsweep;
using namespace opsweep::test;

namespace {

// A project whose cuobjdump is this script, and leaves a mark that it ran.
struct WithTool : Project {
  explicit WithTool(const std::string& script = "echo 'it is broken'; exit 1") {
    std::filesystem::create_directories(*this / "tools");
    write("tools/cuobjdump", "#!/bin/sh\ntouch \"$0.ran\"\n" + script + "\n");
    must_run(*this, "chmod +x tools/cuobjdump");
  }
  bool tool_ran() const { return std::filesystem::exists(*this / "tools/cuobjdump.ran"); }
};

// The first image is the one that nvcc's link step adds.
constexpr const char* lists_sm_86 = R"(cat <<END
Fatbin elf code:
arch = sm_75

Fatbin elf code:
arch = sm_86
identifier = new.cu
 Function combine:
END)";

Words images_of(const CodeUnit& unit) {
  Words texts;
  for (const DeviceCode& image : unit.images) texts.push_back(image.text());
  return texts;
}

}  // namespace

TEST_CASE("a .cu file's record has what its flags keep, and needs no cuobjdump") {
  const WithTool project;
  const std::string words = impl("new.cu") + " --nvcc-flag=-gencode=arch=compute_80,code=sm_86" +
                            " --nvcc-flag=-gencode=arch=compute_90,code=compute_90";
  const Diagnosis found = diagnose(project, "", words + " --arch 80 --arch 89 --arch 100");
  CHECK(has(found.only("missing_arch")["message"], "sm_80: the plugin has only"));
  CHECK(found.says("ok", "architecture", "sm_89 from its machine code for sm_86"));
  CHECK(found.says("ok", "architecture", "for compute_90, given a driver"));
  CHECK_FALSE(project.tool_ran());
}

TEST_CASE("opsweep_add_plugin records the target's architectures, and one source's own") {
  const auto faults = build_record(ElfFile(OPSWEEP_FAULTS)).value_or(std::vector<CodeUnit>());
  REQUIRE(faults.size() > 1);
  for (const CodeUnit& unit : faults) {
    REQUIRE(unit.images.size() == 1);
    CHECK(images_of(unit)[0].ends_with(" for compute_80"));
    CHECK(unit.images[0].ptx_version >= 7000);
  }
  const auto built_in =
      build_record(ElfFile(installation::builtin_plugin())).value_or(std::vector<CodeUnit>());
  const auto own = std::ranges::find(built_in, "tensor_core.cu", &CodeUnit::source);
  REQUIRE(own != built_in.end());
  CHECK(has(join(images_of(*own), ","), " for compute_80"));
}

TEST_CASE("doctor asks cuobjdump of a plugin with no record, and a sweep never does") {
  const WithTool project(lists_sm_86);
  const std::string pose = "arch=sm_90,code=machine";
  const Outcome sweep =
      sweep_as(project, pose, impl("bare_new.so", "fine_leaves") + " --kernel fine_exits");
  for (const char* kernel : {"fine_leaves", "fine_exits"})
    CHECK(has(reason_of(sweep, kernel, "missing_arch"), "cudaErrorNoKernelImageForDevice"));
  CHECK_FALSE(project.tool_ran());

  const Diagnosis found = diagnose(project, pose, impl("bare_new.so"));
  CHECK(has(found.only("missing_arch")["message"], "only machine code for sm_86,"));
  CHECK(found.only("missing_arch")["items"].size() == launchers.size());
  CHECK(diagnose(project, "", impl("bare_new.so") + " --arch sm_89")
            .says("ok", "architecture", "from its machine code for sm_86"));
}

TEST_CASE("the header's record shows only that a GPU is too old") {
  const WithTool project;
  CHECK(has(
      diagnose(project, "", impl("bare_both.so") + " --arch sm_80").only("missing_arch")["message"],
      "(new.cu) has only code for compute_86"));
  const Outcome sweep = sweep_as(project, "arch=sm_80", impl("bare_both.so"));
  CHECK(sweep.kernel("fine_old")["status"] == "pass");
  for (const std::string& kernel : launchers)
    CHECK(has(reason_of(sweep, kernel, "missing_arch"), "new.cu"));

  const Diagnosis absent = diagnose(project, "", impl("bare_new.so") + " --arch sm_89");
  for (const char* part : {"cannot tell", "compute_86", "cuobjdump would tell", "it is broken"})
    CHECK(has(absent.only("unknown_code")["message"], part));
  CHECK_FALSE(absent.says("ok", "architecture", ""));

  const Diagnosis present = diagnose(project, "arch=sm_89", impl("bare_new.so"));
  CHECK(present.problems.empty());
  CHECK(present.says("note", "architecture", "cannot tell"));
}

TEST_CASE("with no record at all, the driver's error alone names the fault") {
  const WithTool project;
  must_run(project, shell_word(installation::objcopy().string()) +
                        " --rename-section .opsweep_archs=.other " +
                        shell_word(plugin("bare_old.so")) + " plain.so");
  const std::string words = "--impl plain.so --kernel fine_old";
  const std::pair<const char*, const char*> machines[] = {
      {"arch=sm_62", "missing_arch"}, {"arch=sm_86,driver=11.4,runtime=11.8", "ptx_too_new"}};
  for (const auto& [pose, code] : machines) {
    CHECK(has(reason_of(sweep_as(project, pose, words), "fine_old", code), "cudaError"));
    CHECK(diagnose(project, pose, words).only(code)["topic"] == "launch");
  }
  CHECK(sweep_as(project, "arch=sm_86", words).code == 0);
  diagnose(project, "", words + " --arch sm_62").only("unknown_code");
}

}  // namespace code_sources_test
