#include "harness/record/npy.hpp"
#include "harness/system/installation.hpp"
#include "tests/support/cases.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/product.hpp"

namespace opsweep::test::bad_input_test {
namespace {

// Each call must end with exit code 2 and its message, and leave what is recorded as it was.
void refuses(const Project& project, const std::vector<std::pair<Words, std::string>>& calls) {
  const Json earlier = project.sweep("jax_40028", {"--cases", "20"}).results;
  const Words seeds = project.seed_files();
  for (const auto& [words, part] : calls) {
    const Outcome outcome = project.opsweep(words);
    INFO(outcome.text);
    CHECK(outcome.code == 2);
    CHECK(has(outcome.text, part));
    CHECK(outcome.results == earlier);
    CHECK(project.seed_files() == seeds);
  }
}

TEST_CASE("a wrong call is refused with its cause, and the nearest right one") {
  const Project project;
  project.write("file", "");
  refuses(project, {{{}, "name a command"},
                    {{"rnu"}, "did you mean 'run'"},
                    {{"run", "mod_gard"}, "did you mean 'mod_grad'"},
                    {{"run", "zz*"}, "no operator matches"},
                    {{"run", "k.cu"}, "did you mean --impl k.cu"},
                    {{"run", "--dtype", "f32,f61"}, "did you mean 'f16'"},
                    {{"run", "--dtype", "float"}, "f32 in C++ and PyTorch, and f64 in NumPy"},
                    {{"run", "--sede", "5"}, "did you mean '--seed'"},
                    {{"run", "--seed"}, "--seed"},
                    {{"run", "--seed", "-1"}, "--seed must be a whole number"},
                    {{"run", "--seed", "18446744073709551616"}, "--seed must be a whole number"},
                    {{"run", "--cases", "0"}, "--cases must be"},
                    {{"run", "--jobs", "two"}, "--jobs must be"},
                    {{"run", "--rtol", "nan"}, "--rtol must be"},
                    {{"run", "--timeout", "5 fortnights"}, "--timeout must be"},
                    {{"run", "--device", "cude"}, "did you mean 'cuda'"},
                    {{"run", "--shape", "3x4,4x5"}, "not a shape"},
                    {{"run", "--timeout", "1m30"}, "--timeout must be"},
                    {{"run", "--timeout", "30s1m"}, "--timeout must be"},
                    {{"run", "--timeout", "1m-30s"}, "--timeout must be"},
                    {{"run", "--timeout", "0m0s"}, "--timeout must be"},
                    {{"run", "--budget", "1:30"}, "--budget must be"},
                    {{"run", "--budget", "1:75:00"}, "--budget must be"},
                    {{"run", "sum", "--attr", "dim=0", "--attr", "axis=1"}, "axis is given twice"},
                    {{"run", "sum", "--attr", "dim=0,1"}, "dim takes one number, not 2"},
                    {{"run", "layer_norm", "--attr", "dim=0"}, "unknown attribute 'dim'"},
                    {{"run", "add", "--shape", "3", "--shape", "4"}, "do not broadcast"},
                    {{"run", "add", "--shape", "65536x1", "--shape", "65536"}, "past the limit"},
                    {{"run", "matmul", "--shape", "3x4", "--shape", "5x2"}, "K must be 4 in b too"},
                    {{"run", "softmax", "--attr", "axs=0"}, "did you mean 'axis'"},
                    {{"run", "lrn", "--attr", "size=0"}, "size must be a whole number from 1"},
                    {{"run", "lrn", "--attr", "size"}, "NAME=VALUE"},
                    {{"run", "--shard", "1/2"}, "needs --seed"},
                    {{"run", "--shard", "3/2", "--seed", "1"}, "from 1 to 2"},
                    {{"run", "--large", "--cases", "5"}, "chooses its own cases"},
                    {{"replay", "mean/f32/dense/1@shape0=0"}, "must be at least 1"},
                    {{"run", "--out", "file/out"}, "file/out"},
                    {{"run", "--seeds", "file"}, "Not a directory"},
                    {{"replay"}, "needs a case's name"},
                    {{"replay", "mod/f32/near_step/x"}, "the seed must be"},
                    {{"replay", "gone.json"}, "No such file"},
                    {{"replay", "mod/f32/dense/1", "--dump", "file/d"}, "file/d"}});
}

TEST_CASE("a damaged or newer seed file stops a replay and a sweep") {
  const Project project;
  project.write("cut/seed.json", read_file(data / "formats/seed-1.json").substr(0, 200));
  project.write("new/seed.json", R"({"format": 99})");
  refuses(project, {{{"replay", "cut/seed.json"}, "'cut/seed.json': it is cut short"},
                    {{"run", "--seeds", "cut"}, "'cut/seed.json': it is cut short"},
                    {{"replay", "new"}, "format 99"}});
}

std::string plugin_source(const std::string& rest) {
  return "#include <cstdio>\n#include <opsweep/kernel.hpp>\n__global__ void k() {}\n"
         "void f(opsweep::Call&) { k<<<1, 1>>>(); }\n" +
         rest + "\n";
}

TEST_CASE("a plugin that cannot be used is refused with its cause") {
  const Project project;
  project.write("broken.cu", "__global__ void k() { undeclared(); }\n");
  project.write("empty.cu", "__global__ void k() {}\n");
  project.write(
      "crashes.cu",
      plugin_source("int n = [] { std::puts(\"loading\"); return *(volatile int*)8; }();"));
  project.write("typo.cu", plugin_source(R"(OPSWEEP_KERNEL("k", "flor", "f32", f);)"));
  project.write("unlinked.cu",
                plugin_source(R"(void g(opsweep::Call&); OPSWEEP_KERNEL("k", "add", "f32", g);
                                 void one(), two(); void unused() { one(), two(); })"));
  project.write("text.so", "hello");
  project.write("cut.so", read_file(faults_plugin).substr(0, 5000));
  refuses(project,
          {{{"run", "--impl", "gone.cu"}, "No such file"},
           {{"run", "--impl", "broken.cu"}, "\"undeclared\" is undefined"},
           {{"run", "--impl", "empty.cu"}, "registers no kernel"},
           {{"run", "--impl", "crashes.cu"}, "crashes as it loads: the worker died of SIGSEGV"},
           {{"list", "--impl", "crashes.cu"}, "loading"},
           {{"run", "--impl", "typo.cu"}, "did you mean 'floor'"},
           {{"run", "--impl", "unlinked.cu"}, "undefined symbol"},
           {{"run", "--impl", "unlinked.cu"}, "one()"},
           {{"run", "--impl", "unlinked.cu"}, "two()"},
           {{"run", "--impl", "text.so"}, "neither a .cu file nor a shared object"},
           {{"run", "--impl", "cut.so"}, "cut short"},
           {{"run", "--impl", example, "--impl", example}, "registered twice"}});
}

TEST_CASE("a plugin that the simulator cannot see into gets no verdict, and is told why") {
  const Project project;
  project.write("k.cu", plugin_source(R"(OPSWEEP_KERNEL("k", "add", "f32", f);)"));
  const auto built_with = [&](const std::string& flags) {
    const std::string host = installation::host_compiler();
    const Outcome built = project.shell(
        installation::nvcc().string() + (host.empty() ? "" : " -ccbin " + host) +
        " -shared -Xcompiler -fPIC -I" + installation::include_folder().string() + " -L" +
        installation::cuda_library_folder().string() + " k.cu -o k.so " + flags);
    INFO(built.text);
    REQUIRE(built.code == 0);
    return project.opsweep({"run", "--impl", "k.so"});
  };
  const Outcome is_static = built_with("");
  CHECK(is_static.code == 3);
  CHECK(has(is_static.text, "-cudart shared"));
  const Outcome without_ptx = built_with("-cudart shared");
  CHECK(without_ptx.code == 3);
  CHECK(has(without_ptx.text, "carries no PTX"));

  project.write(
      "texture.cu",
      plugin_source(
          R"(OPSWEEP_KERNEL("k", "add", "f32", [](opsweep::Call&) { cudaDestroyTextureObject(0); });)"));
  const Outcome lacking = project.opsweep({"run", "--impl", "texture.cu"});
  CHECK(lacking.code == 3);
  CHECK(has(lacking.kernel("k")["reason"], "cudaDestroyTextureObject"));
}

TEST_CASE("arrays that do not fit are refused by name") {
  const Project project;
  project.write("3.npy", npy_bytes(Array(DType::f32, {3})));
  project.write("4.npy", npy_bytes(Array(DType::f32, {4})));
  project.write("double.npy", npy_bytes(Array(DType::f64, {3})));
  project.write("int.npy", npy_bytes(Array(DType::i32, {3})));
  const auto add = [](const char* b, const char* y) {
    return Words{"compare", "add", "--in", "3.npy", "--in", b, "--got", y};
  };
  refuses(project,
          {{add("4.npy", "3.npy"), "[3] and [4] do not broadcast"},
           {add("3.npy", "4.npy"), "'4.npy' has shape [4], and y must have shape [3]"},
           {add("3.npy", "double.npy"), "'double.npy': it holds f64 where f32 is needed"},
           {add("gone.npy", "3.npy"), "gone.npy"},
           {{"compare", "add", "--in", "3.npy", "--got", "3.npy"}, "one --in for each of a, b"},
           {{"compare", "floor", "--in", "int.npy", "--got", "int.npy"}, "floor has no dtype i32"},
           {{"compare", "topk", "--in", "3.npy", "--got", "3.npy", "--got", "3.npy"},
            "k must be given"},
           {{"compare", "sum", "--in", "3.npy", "--got", "3.npy", "--attr", "axis=1"},
            "axis must be from -1 to 0"},
           {{"compare", "floor", "--attr", "eps=1"}, "no attributes"}});
}

TEST_CASE("a finding that cannot be recorded is still reported") {
  const Project project;
  project.write("seeds/mod", "a file where the operator's folder should go");
  const Outcome outcome = project.sweep("jax_40028");
  CHECK(outcome.code == 2);
  CHECK(has(outcome.text, "seeds/mod"));
  CHECK(project.shell(outcome.kernel("jax_40028")["findings"].at(0)["replay"]).code == 1);
}

}  // namespace
}  // namespace opsweep::test::bad_input_test
