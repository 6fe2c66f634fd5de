// What was tested is what the results say.
#include "tests/support/catch.hpp"
#include "tests/support/planted.hpp"

namespace opsweep::test::provenance_test {
namespace {

const std::string program = shell_word(OPSWEEP_PROGRAM);

// It adds SIGN * sign() * b. If $SWAP is set, its first launch runs that command.
constexpr const char* signed_add = R"(#include <opsweep/kernel.hpp>
#include <cstdlib>
#include <sign.h>
float sign();
__global__ void add(const float* a, const float* b, float* y, long n, float sign) {
  const long i = blockIdx.x * 256L + threadIdx.x;
  if (i < n) y[i] = a[i] + sign * b[i];
}
void launch(opsweep::Call& c) {
  if (const long n = c.output(0).size())
    add<<<(n + 255) / 256, 256, 0, c.stream()>>>(
        c.input(0).data<float>(), c.input(1).data<float>(), c.output(0).data<float>(), n, SIGN * sign());
}
OPSWEEP_KERNEL("first", "add", "f32", [](opsweep::Call& c) {
  static const int status = std::getenv("SWAP") ? std::system(std::getenv("SWAP")) : 0;
  if (status == 0) launch(c);
});
OPSWEEP_KERNEL("second", "add", "f32", launch);
)";

std::string sign_source(int sign) {
  return "float sign() { return " + std::to_string(sign) + "; }\n";
}

TEST_CASE(
    "the plugin cache sees the headers of every source, libraries, and what would shadow them") {
  const Project project;
  project.write("k.cu", signed_add);
  project.write("helper.cpp",
                "#include \"helper.h\"\nfloat from_library();\n"
                "float sign() { return HELPER * from_library(); }\n");
  const auto library = [&](const std::string& sign) {
    project.write("lib.cpp", "float from_library() { return " + sign + "; }");
    REQUIRE(project.shell("c++ -fPIC -c lib.cpp && ar rcs libmine.a lib.o").code == 0);
  };
  std::set<std::string> hashes;
  const auto sweep = [&] {
    const Outcome outcome =
        project.opsweep({"run", "--impl", "k.cu", "-Inear", "-Ifar", "--nvcc-flag=helper.cpp",
                         "--nvcc-flag=-L.", "--nvcc-flag=-lmine", "--cases", "20"});
    hashes.insert(outcome.results.at("plugins").at(0).at("hash").get<std::string>());
    return outcome.code;
  };
  project.write("far/sign.h", "#define SIGN 1");
  project.write("helper.h", "#define HELPER 1");
  library("1");
  CHECK(sweep() == 0);
  CHECK(sweep() == 0);
  project.write("far/sign.h", "#define SIGN -1");
  CHECK(sweep() == 1);
  project.write("helper.h", "#define HELPER -1");
  CHECK(sweep() == 0);
  library("-1");
  CHECK(sweep() == 1);
  project.write("near/sign.h", "#define SIGN +1");
  CHECK(sweep() == 0);
  project.write(
      "near/sign.h",
      "#if __has_include(\"tuned.h\")\n#include \"tuned.h\"\n#else\n#define SIGN +1\n#endif");
  CHECK(sweep() == 0);
  project.write("far/tuned.h", "#define SIGN -1");
  CHECK(sweep() == 1);
  CHECK(hashes.size() == 7);
}

TEST_CASE("a sweep runs the bytes that it hashed, or gives no verdict") {
  const Project project;
  project.write("k.cu", signed_add);
  project.write("sign.h", "#define SIGN 1");
  project.write("wrong.cpp", sign_source(-1));
  project.write("right.cpp", sign_source(1));
  REQUIRE(project
              .shell("mkdir lib && c++ -shared -fPIC wrong.cpp -o lib/libsign.so && "
                     "c++ -shared -fPIC right.cpp -o right.so")
              .code == 0);
  const auto build = [&](const std::string& library_folder) {
    REQUIRE(project
                .shell("rm -rf opsweep && XDG_CACHE_HOME=$PWD LD_LIBRARY_PATH=lib " + program +
                       " list --impl k.cu -I. --nvcc-flag=-Llib --nvcc-flag=-lsign " +
                       shell_word("--nvcc-flag=-Xlinker=-rpath," + library_folder) +
                       " && cp opsweep/*.so wrong.so")
                .code == 0);
  };
  build(project / "lib");
  const auto sweep = [&](const std::string& swap) {
    return project.shell("cp wrong.so k.so && SWAP=" + shell_word(swap) + " " + program +
                         " run --device sim --impl k.so --jobs 1 --cases 20 --seed 1");
  };
  const Outcome still = sweep("true");
  REQUIRE(still.causes("second") == std::set<std::string>{"wrong_value"});
  for (const char* swap :
       {"cp right.so new.so && mv new.so k.so", "cp right.so k.so", "rm -f k.so"}) {
    const Outcome swapped = sweep(swap);
    INFO(swap << "\n" << swapped.text);
    CHECK(swapped.causes("first") == still.causes("first"));
    CHECK(swapped.causes("second") == still.causes("second"));
    CHECK(swapped.results.at("plugins") == still.results.at("plugins"));
  }

  const Outcome changed = sweep("cp right.so lib/libsign.so");
  CHECK(changed.code == 3);
  CHECK(changed.kernel("second").at("reason_code") == "plugin_changed");
  const Outcome mended = sweep("true");
  CHECK(mended.code == 0);
  CHECK(mended.results.at("plugins") != still.results.at("plugins"));

  build("$ORIGIN/lib");
  CHECK(sweep("true").code == 0);
  CHECK(sweep("cp right.so new.so && mv new.so k.so").kernel("second").at("reason_code") ==
        "plugin_changed");
}

TEST_CASE("results carry their commit and environment, and the gate holds them to one commit") {
  const Release project;
  const auto commit = [&](const std::string& text) {
    project.write("file", text);
    return std::string(
        trim(project
                 .shell("git init -q 2>/dev/null && git add file && git -c user.name=test "
                        "-c user.email=test@example.com commit -qm test && git rev-parse HEAD")
                 .text));
  };
  const auto sweep = [&](const std::string& variables, const std::string& more) {
    return project.shell(variables + " " + program + " run add --dtype f32 --device sim " + more);
  };
  const std::string first = commit("1");
  sweep("", "--out a");
  sweep("", "--out shard1 --seed 1 --shard 1/2");
  sweep("NVIDIA_TF32_OVERRIDE=0", "--out other2 --seed 1 --shard 2/2");
  const std::string second = commit("2");
  sweep("NVIDIA_TF32_OVERRIDE=0 CUBLAS_EMULATE_SINGLE_PRECISION=1 CUDA_CACHE_DISABLE=1", "--out b");
  sweep("", "--out shard2 --seed 1 --shard 2/2");
  CHECK(project.results("a").at("commit") == first);
  CHECK(project.results("b").at("environment") ==
        Json{{"NVIDIA_TF32_OVERRIDE", "0"}, {"CUBLAS_EMULATE_SINGLE_PRECISION", "1"}});
  CHECK(schema_errors("results.schema.json", project / "b/results.json").empty());

  CHECK(project.reasons({"a", "b"}) == Words{"mixed_commits"});
  CHECK(project.reasons({"b", "--commit", second.substr(0, 7)}).empty());
  CHECK(project.reasons({"a", "--commit", second}) == Words{"wrong_commit"});
  CHECK(project.reasons({"a"}, {{"commit", second}}) == Words{"wrong_commit"});
  CHECK(project.opsweep({"gate", "a", "--commit", ""}).code == 2);
  CHECK(has(project.opsweep({"gate", "a"}).text, ", commit " + first.substr(0, 12) + ","));
  sweep("", "--out tagged --commit release-2027-01-rc2");
  CHECK(has(project.opsweep({"gate", "tagged"}).text, ", commit release-2027-01-rc2,"));
  CHECK(Release::codes(project.gate({"b", "--baseline", "a"}).at("warnings")) ==
        Words{"environment"});
  CHECK(has(project.opsweep({"merge", "shard1", "shard2"}).text, "its commit is " + second));
  CHECK(has(project.opsweep({"merge", "shard1", "other2"}).text, "NVIDIA_TF32_OVERRIDE is 0"));

  project.write("file", "edited");
  sweep("", "--out c");
  CHECK(project.reasons({"c"}).empty());
  CHECK(project.reasons({"c", "--commit", second}) == Words{"modified"});
  sweep("", "--out c --commit " + second.substr(0, 9));
  CHECK(project.reasons({"c", "--commit", second}) == Words{"modified"});
  sweep("", "--out c --commit v1.2");
  CHECK(project.reasons({"c", "--commit", "v1.2"}).empty());

  const std::string third = commit("3");
  project.write("new.cu", read_file(source_root / "tests/product/planted.cu"));
  sweep("", "--out d --impl new.cu");
  CHECK(project.reasons({"d", "--commit", third}) == Words{"modified"});
  project.shell("git add new.cu");
  const std::string fourth = commit("4");
  sweep("", "--out d --impl new.cu");
  CHECK(project.reasons({"d", "--commit", fourth}).empty());
}

TEST_CASE("a command that fails in any way leaves no earlier pass looking current") {
  const Release project;
  project.write("not-a-folder", "");
  for (const char* line :
       {"run --seeds not-a-folder/seeds", "run --dtype f33", "run --no-such-flag", "run --cases",
        "rnu --out=opsweep-out", "replay nowhere.json", "flaky --runs 0", "compare add", "merge"}) {
    INFO(line);
    project.sweep_with("", "opsweep-out");
    REQUIRE(project.reasons({"opsweep-out"}).empty());
    CHECK(project.shell(program + " " + line).code == 2);
    CHECK(project.reasons({"opsweep-out"}) == Words{"incomplete"});
  }
  project.sweep_with("", "opsweep-out");
  for (const char* line : {"run --help", "list add", "gate --no-such-flag", "merge opsweep-out"})
    project.shell(program + " " + line);
  CHECK(project.reasons({"opsweep-out"}).empty());
}

TEST_CASE("a weak sweep shuts the gate, unless the policy allows it or a full one is there too") {
  const Release project;
  project.sweep_with("", "full");
  const std::pair<Words, std::string> weak[] = {{{"--rtol", "0.01"}, "tolerance"},
                                                {{"--cases", "199"}, "fewer_cases"},
                                                {{"--shape", "40"}, "pinned_shape"},
                                                {{"--family", "dense"}, "pinned_family"}};
  for (const auto& [options, name] : weak) {
    REQUIRE(project.sweep_with("", "weak", options).code == 0);
    CHECK(project.reasons({"weak"}) == Words{name});
    CHECK(project.reasons({"weak", "--baseline", "full"}, {{"allow", {name}}}).empty());
    CHECK(project.reasons({"weak", "full", "--baseline", "full"}).empty());
  }
  project.sweep_with("", "declared", {"--declare", "tolerance(0.01, 0)"});
  CHECK(project.reasons({"declared"}) == Words{"tolerance"});
  project.with_faults("", {"flaky", "--shape", "40", "--out", "rates"});
  CHECK(project.reasons({"rates"}) == Words{"pinned_shape"});

  const Json demanding{{"min_lines_reached", 1}, {"max_age_days", 1}};
  CHECK(project.reasons({"full"}, demanding).empty());
  project.sweep_with("refuses_most", "part", {"--shape", "2"});
  CHECK(std::ranges::count(project.reasons({"part"}, demanding), "min_lines_reached") == 1);
}

}  // namespace
}  // namespace opsweep::test::provenance_test
