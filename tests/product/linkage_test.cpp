// Plugins that clash with the libraries around them. They have no device code, so need no nvcc.
#include "tests/support/doctor.hpp"

namespace linkage_test {

using namespace opsweep;
using namespace opsweep::test;

namespace {

constexpr const char* library_source = R"(
#include <string>
namespace framework { void attribute(const std::string&) {} }
)";

// Through the C interface, which compiles in a moment.
constexpr const char* plugin_source = R"(
#include <string>
#include <opsweep/plugin.h>
namespace framework { void attribute(const std::string&); }
#ifdef AS_IT_LOADS
static const int registered = (framework::attribute("T: float"), 0);
#endif
static const char* launch(void*, const OpsweepCall*) { return framework::attribute("T"), nullptr; }
static const OpsweepKernel kernel{"k", "add", "f32", nullptr, 0, nullptr, launch, nullptr, nullptr};
static const OpsweepPlugin plugin{OPSWEEP_ABI_VERSION, &kernel, 1};
extern "C" const OpsweepPlugin* opsweep_plugin() { return &plugin; }
)";

struct Workshop : Project {
  Workshop() {
    write("framework.cpp", library_source);
    write("plugin.cpp", plugin_source);
  }

  void link(const std::string& words) const {
    must_run(*this, "c++ -shared -fPIC -L. '-Wl,-rpath,$ORIGIN,--no-as-needed,-z,lazy' -I" +
                        shell_word((source_root / "include").string()) + " " + words);
  }

  // Its kernel does nothing, which is beside the point here.
  Diagnosis examine() const {
    Diagnosis found = diagnose(*this, "", "--impl plugin.so");
    std::erase_if(found.problems, [](const Json& each) { return each["blame"] == "kernel"; });
    return found;
  }

  Outcome sweep_plugin() const { return posed(*this, "", "run --impl plugin.so --cases 4"); }
};

}  // namespace

TEST_CASE("a plugin of another C++ ABI than its library is the environment's fault") {
  const Workshop shop;
  shop.link("framework.cpp -D_GLIBCXX_USE_CXX11_ABI=0 -o libframework.so");
  shop.link("plugin.cpp -lframework -o plugin.so");
  const Json problem = shop.examine().only("load_failed");
  CHECK(problem["topic"] == "abi");
  CHECK(has(problem["message"], "framework::attribute(std::string const&)"));
  CHECK(has(problem["fix"], "-D_GLIBCXX_USE_CXX11_ABI=0, as libframework.so was"));
  CHECK(has(reason_of(shop.sweep_plugin(), "k", "load_failed"), "opsweep doctor"));

  shop.link("plugin.cpp -DAS_IT_LOADS -lframework -o plugin.so");
  CHECK(shop.examine().only("load_failed")["topic"] == "abi");
  const Outcome nameless = shop.sweep_plugin();
  CHECK(nameless.code == 3);
  CHECK(has(nameless.text, "C++ ABI"));
  CHECK(nameless.results.at("kernels").at(0).at("reason_code") == "load_failed");

  // It now differs from opsweep alone.
  shop.link("plugin.cpp -D_GLIBCXX_USE_CXX11_ABI=0 -lframework -o plugin.so");
  const Diagnosis alike = shop.examine();
  CHECK(alike.problems.empty());
  CHECK(alike.says("ok", "abi", "_GLIBCXX_USE_CXX11_ABI=0"));
}

TEST_CASE("a plugin that needs a newer libstdc++ is told so") {
  const Workshop shop;
  shop.write("versions", "GLIBCXX_3.4.999 { global: *; };");
  shop.link(
      "framework.cpp -nostdlib -Wl,-soname,libstdc++.so.6,--version-script,versions -o new.so");
  shop.link("plugin.cpp new.so -o plugin.so");
  const Json problem = shop.examine().only("load_failed");
  CHECK(problem["topic"] == "abi");
  CHECK(has(problem["fix"], "where libstdc++ has GLIBCXX_3.4.999"));
  const Outcome sweep = shop.sweep_plugin();
  CHECK(sweep.code == 3);
  CHECK(sweep.results.at("kernels").at(0).at("reason_code") == "load_failed");
}

TEST_CASE("a plugin that does not load is a problem, and doctor goes on to the next") {
  const Workshop shop;
  shop.link("plugin.cpp -o plugin.so");
  const Json problem = shop.examine().only("load_failed");
  CHECK(problem["topic"] == "load");
  CHECK(has(problem["message"], "which is framework::attribute"));
  CHECK(shop.sweep_plugin().code == 2);

  shop.write("text.so", "hello");
  const Diagnosis found = diagnose(
      shop, "",
      "--kernel add --impl text.so --impl " + shell_word(installation::builtin_plugin().string()));
  found.only("load_failed");
  CHECK(found.says("ok", "launch", "passed"));
}

TEST_CASE("a second CUDA runtime is found, also behind a library") {
  const Workshop shop;
  shop.link("framework.cpp -o libframework.so");
  shop.link("plugin.cpp -lframework -o plugin.so");
  CHECK(shop.examine().says("ok", "runtime", "shares"));

  shop.link("-x c /dev/null -Wl,-soname,libcudart.so.11.0 -o libcudart.so.11.0");
  shop.link("framework.cpp libcudart.so.11.0 -o libframework.so");
  CHECK(has(shop.examine().only("second_runtime")["message"], "libcudart.so.11.0 beside"));

  shop.link("framework.cpp -Wl,-u,cudaMalloc -o libframework.so " +
            shell_word((installation::cuda_library_folder() / "libcudart_static.a").string()));
  CHECK(shop.examine().only("second_runtime")["fix"] == "link libframework.so with -cudart shared");

  shop.link("framework.cpp -o libframework.so");
  shop.write("fat.cpp", R"([[gnu::section(".nv_fatbin"), gnu::used]] static char code[8] = {};)");
  shop.link("plugin.cpp fat.cpp -lframework -o plugin.so");
  shop.examine().only("static_runtime");
}

}  // namespace linkage_test
