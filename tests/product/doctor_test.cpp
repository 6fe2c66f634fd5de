// Devices, drivers and architectures: each is named by doctor and by a sweep alike.
#include "harness/doctor/numa.hpp"
#include "harness/execute/device.hpp"
#include "tests/support/doctor_plugins.hpp"

namespace doctor_test {

using namespace opsweep;
using namespace opsweep::test;

TEST_CASE("doctor finds no problem with the built-in kernels on a sound machine") {
  const Project project;
  const Diagnosis found = diagnose(project, "", "");
  INFO(found.text);
  CHECK(found.problems.empty());
  CHECK(found.says("ok", "vector_add", "correctly"));
  CHECK(found.says("ok", "launch", "of the built-in plugin"));
  CHECK(found.says("ok", "numa", "and back is intact"));
  CHECK(schema_errors("doctor.schema.json", project.write("doctor.json", found.text)).empty());
  CHECK(has(posed(project, "", "doctor --kernel add").text, "\nno problem found"));
}

TEST_CASE("a build that lacks a Jetson's architecture is the environment's fault") {
  const Project project;
  const Diagnosis found = diagnose(project, "arch=sm_62", impl("old.so"));
  const Json& problem = found.only("missing_arch");
  CHECK(problem["blame"] == "build");
  CHECK(problem["items"] == Json{"fine_old f32"});
  CHECK(has(problem["fix"], "-gencode arch=compute_62,code=sm_62"));
  CHECK(schema_errors("doctor.schema.json", project.write("doctor.json", found.text)).empty());

  const std::string reason =
      reason_of(sweep_as(project, "arch=sm_62", impl("old.so")), "fine_old", "missing_arch");
  for (const char* part : {"for compute_75", "sm_62 needs", "opsweep doctor"})
    CHECK(has(reason, part));
  CHECK(diagnose(project, "arch=sm_90", impl("old.so")).problems.empty());
  CHECK(sweep_as(project, "arch=sm_90", impl("old.so")).code == 0);
}

TEST_CASE("a GPU that the toolkit cannot target gets advice, and the build goes on without it") {
  const Project project;
  // No toolkit that opsweep supports builds for Kepler.
  const Outcome sweep = posed(project, "arch=sm_35", "run --impl " + shell_word(example));
  INFO(sweep.text);
  CHECK(sweep.code == 3);
  CHECK(has(sweep.text, "cannot build for sm_35; build with CUDA 5.0 to 11.8"));

  const auto add_program = [&](const std::string& path, const std::string& text) {
    std::filesystem::permissions(project.write(path, text), std::filesystem::perms::owner_all);
  };
  add_program("scripts/build", read_file(source_root / "scripts/build"));
  add_program("scripts/setup", "#!/bin/sh\necho " + shell_word(installation::nvcc().string()));
  add_program("tools/nvidia-smi", "#!/bin/sh\nprintf '3.5\\n8.6\\n'");
  add_program("tools/cmake", "#!/bin/sh\necho \"$@\"");
  const Outcome build = project.shell("PATH=$PWD/tools:$PATH CUDAARCHS= scripts/build");
  INFO(build.text);
  CHECK(build.code == 0);
  CHECK(has(build.text, "ARCHITECTURES=75-virtual;86-real\n"));
  CHECK(has(build.text, "cannot build for this machine's sm_35; 'opsweep doctor'"));
}

TEST_CASE("a container on WSL has a GPU if it has the device and NVIDIA's driver") {
  const Scratch root;
  root.write("dev/dxg", "");
  root.write("usr/lib/wsl/drivers/iigd_dch.inf_amd64_1/libigc.so", "");
  CHECK_FALSE(has_nvidia_gpu(root / ""));
  root.write("usr/lib/wsl/drivers/nv_dispi.inf_amd64_2/libcuda.so.1.1", "");
  CHECK(has_nvidia_gpu(root / ""));
  std::filesystem::remove(root / "dev/dxg");
  CHECK_FALSE(has_nvidia_gpu(root / ""));
}

TEST_CASE("machine code for an older generation is named, whatever the launcher does") {
  const Project project;
  const std::string pose = "arch=sm_90,code=machine";
  const Diagnosis found = diagnose(project, pose, impl("new.so"));
  CHECK(has(found.only("missing_arch")["message"], "only machine code for sm_86,"));
  CHECK(found.only("missing_arch")["items"].size() == launchers.size());
  const Outcome sweep = sweep_as(project, pose, impl("new.so"));
  for (const std::string& kernel : launchers)
    CHECK(has(reason_of(sweep, kernel, "missing_arch"), "machine code for sm_86"));

  CHECK(diagnose(project, "arch=sm_89,code=machine", impl("new.so"))
            .says("ok", "architecture", "from its machine code for sm_86"));
  CHECK(sweep_as(project, "arch=sm_89,code=machine", impl("new.so")).code == 0);
}

TEST_CASE("where one source file lacks the architecture, only its kernels are held up") {
  const Project project;
  const Diagnosis found = diagnose(project, "arch=sm_80", impl("both.so"));
  CHECK(has(found.only("missing_arch")["message"], "1 of the plugin's 2 source files (new.cu)"));
  CHECK(found.only("missing_arch")["items"].size() == launchers.size());
  CHECK(found.says("ok", "launch", "1 kernel of"));
  const Outcome sweep = sweep_as(project, "arch=sm_80", impl("both.so"));
  CHECK(sweep.kernel("fine_old")["status"] == "pass");
  for (const std::string& kernel : launchers)
    CHECK(has(reason_of(sweep, kernel, "missing_arch"), "new.cu"));

  CHECK(sweep_as(project, "arch=sm_80", impl("both.so", "bad_sum")).code == 1);
  CHECK(diagnose(project, "arch=sm_86", impl("both.so")).problems.empty());
  CHECK(diagnose(project, "", impl("both.so")).problems.empty());
}

TEST_CASE("PTX that is newer than the driver is the environment's fault") {
  const Project project;
  const std::string pose = "arch=sm_86,driver=11.4,runtime=11.8";
  const Diagnosis found = diagnose(project, pose, impl("old.so"));
  CHECK(has(found.only("ptx_too_new")["fix"], "update the driver"));
  CHECK(found.says("note", "driver", "newer PTX does not"));
  CHECK(found.says("note", "vector_add", "not built for"));
  CHECK(has(reason_of(sweep_as(project, pose, impl("old.so")), "fine_old", "ptx_too_new"),
            "this one is for 11.4"));
  CHECK(diagnose(project, pose + ",code=machine", impl("new.so")).problems.empty());
}

TEST_CASE("an operator or dtype with no kernel is a problem only where it was asked for") {
  const Project project;
  const Diagnosis unasked = diagnose(project, "", impl("new.so") + " --dtype f32");
  CHECK(unasked.problems.empty());
  CHECK(unasked.says("note", "coverage", "some dtypes of 1 operator"));
  CHECK(diagnose(project, "", impl("new.so") + " --dtype f32,f64").only("no_kernel")["items"] ==
        Json{"sub (f64)"});
  diagnose(project, "", impl("new.so", "gone")).only("no_kernel");

  for (const char* wish : {"mod ", "sub --dtype f64 "}) {
    const Outcome sweep = sweep_as(project, "", wish + impl("new.so"));
    CHECK(sweep.code == 3);
    CHECK(sweep.results.at("kernels").at(0).at("reason_code") == "no_kernel");
  }
}

TEST_CASE("a run that finds no such kernel leaves no earlier verdict standing") {
  const Project project;
  const auto run = [&](const std::string& kernel) {
    return project.opsweep(
        {"run", "--device", "sim", "--cases", "4", "--impl", plugin("old.so"), "--kernel", kernel});
  };
  REQUIRE(run("fine_old").code == 0);
  const Outcome refused = run("nope");
  CHECK(refused.code == 3);
  CHECK(has(refused.text, "'nope'"));
  REQUIRE(refused.results.at("kernels").size() == 1);
  CHECK(refused.results["kernels"][0].at("reason_code") == "no_kernel");
  CHECK(schema_errors("results.schema.json", project / "opsweep-out/results.json").empty());
  CHECK(project.opsweep({"gate", "opsweep-out/results.json"}).code != 0);
}

TEST_CASE("a kernel's own wrong value or crash is called the kernel's") {
  const Project project;
  const Diagnosis found = diagnose(project, "", impl("old.so", "*"));
  REQUIRE(found.problems.size() == 2);
  CHECK(found.problems[0]["code"] == "wrong_value");
  CHECK(found.problems[1]["code"] == "crash");
  CHECK(found.says("ok", "launch", "1 kernel of"));
  for (const Json& problem : found.problems) CHECK(problem["blame"] == "kernel");
  const std::string fix = found.problems[0]["fix"];
  const Outcome further = project.shell(fix.substr(fix.find("with ") + 5) + " --cases 8");
  CHECK(further.causes("bad_sum").contains("wrong_value"));
}

TEST_CASE("a device that gets a vector add wrong is blamed, and no kernel is") {
  // An installation whose built-in add subtracts.
  const Project project;
  const Path libraries = Path(OPSWEEP_SIM_RUNTIME).parent_path();
  must_run(project, "mkdir -p bin lib/opsweep && cp " + shell_word(OPSWEEP_PROGRAM) + " bin/");
  for (const char* part : {"opsweep-worker", "sim-runtime.so"})
    std::filesystem::create_symlink(libraries / part, project / "lib/opsweep/" + part);
  std::filesystem::create_symlink(plugin("old.so"), project / "lib/opsweep/ops.so");
  const Diagnosis found(posed(project, "", "doctor --json " + impl("old.so", "*"), "bin/opsweep"));
  CHECK(found.only("device_error")["topic"] == "vector_add");
  CHECK(found.only("device_error")["blame"] == "machine");
}

TEST_CASE("--arch answers for a GPU that is not here") {
  const Project project;
  CHECK(diagnose(project, "", impl("both.so") + " --arch sm_89").problems.empty());
  CHECK(has(diagnose(project, "", impl("both.so") + " --arch 9.0").only("missing_arch")["fix"],
            "add 90 to CMAKE_CUDA_ARCHITECTURES"));
  CHECK(diagnose(project, "", impl("old.so") + " --arch sm_120")
            .says("ok", "architecture", "given a driver for CUDA"));
  const Diagnosis source = diagnose(project, "", impl("old.cu") + " --arch sm_35");
  CHECK(has(source.only("missing_arch")["fix"], "cannot build for sm_35; build with CUDA 5.0 to"));
}

TEST_CASE("a driver that is absent or too old is named, and doctor goes on") {
  const Project project;
  const std::pair<const char*, const char*> machines[] = {
      {"driver=none", "no_driver"},
      {"driver=11.8,runtime=12.4", "driver_too_old"},
      {"devices=0", "no_device"}};
  for (const auto& [pose, code] : machines) {
    const Diagnosis found = diagnose(project, pose, impl("old.so"));
    CHECK(found.only(code)["blame"] == "machine");
    CHECK(found.says("ok", "runtime", "shares"));
    CHECK(sweep_as(project, pose, impl("old.so")).code == 3);
  }
}

TEST_CASE("doctor looks at every device") {
  const Diagnosis found = diagnose(Project(), "devices=2", impl("old.so"));
  CHECK(found.problems.empty());
  for (const char* topic : {"device", "vector_add", "launch", "numa"})
    CHECK(found.says("ok", topic, "device 1"));
}

TEST_CASE("a wrong call to doctor, or a wrong pose, is refused with its cause") {
  const Project project;
  for (const char* words : {"--impl gone.so", "--arch sm_99", "--dtype f23"})
    CHECK(posed(project, "", std::string("doctor ") + words).code == 2);
  CHECK(project.opsweep({"doctor", "--device", "cuda:x"}).code == 2);
  for (const char* pose : {"devices=two", "arch=62", "driver=12", "code=", "colour=red"}) {
    const Outcome outcome = posed(project, pose, "doctor");
    CHECK(outcome.code == 2);
    CHECK(has(outcome.text, pose));
    CHECK(has(posed(project, pose, "run add").text, "OPSWEEP_SIM_POSE cannot have"));
  }
}

TEST_CASE("nodes that cannot be copied from are no problem, and a copy is still made") {
  const Scratch root;
  for (const auto& [node, kilobytes] : {std::pair("1000", "9000000"), std::pair("1001", "0")}) {
    const std::string folder = std::string("sys/devices/system/node/node") + node;
    std::filesystem::create_directories(root / folder);
    root.write(folder + "/meminfo", join({"MemTotal:", kilobytes, "MemFree:", kilobytes}, " "));
  }
  doctor::Gpu gpu;
  gpu.device = open_device("sim");
  gpu.runtime = OPSWEEP_SIM_RUNTIME;
  const auto said = [&](const std::string& under) {
    Words messages;
    for (const doctor::Check& check : doctor::check_numa({gpu}, under)) {
      CHECK(check.status != doctor::Check::Status::problem);
      messages.push_back(check.message);
    }
    return join(messages, "\n");
  };
  const std::string text = said(root / "");
  for (const char* part : {"cannot be bound to node 1000", "node 1001 has no memory",
                           "from the host to the simulator and back is intact"})
    CHECK(has(text, part));
  CHECK(has(said(root / "nowhere"), "lists no NUMA nodes\n16 MiB from the host"));
}

}  // namespace doctor_test
