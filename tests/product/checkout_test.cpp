// Findings in a git checkout: the lines that they annotate, and the commit that brought them in.

#include <fmt/core.h>

#include "core/text.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/product.hpp"

namespace opsweep::test::checkout_test {
namespace {

const std::string opsweep_word = shell_word(OPSWEEP_PROGRAM);

// The kernel always changes an input, which is a known fault beside the one that `sum` may add.
std::string source(const std::string& sum, const std::string& more = "") {
  return R"(#include <opsweep/kernel.hpp>
__global__ void add(float* a, const float* b, float* y, long n) {
  const long i = blockIdx.x * 256L + threadIdx.x;
  if (i >= n) return;
  y[i] = )" +
         sum + ";\n  a[i] = 7;\n" + more + R"(}
OPSWEEP_KERNEL("my_add", "add", "f32", [](opsweep::Call& c) {
  const long n = c.output(0).size();
  auto* a = const_cast<float*>(c.input(0).data<float>());
  if (n) add<<<(n + 255) / 256, 256, 0, c.stream()>>>(a, c.input(1).data<float>(), c.output(0).data<float>(), n);
}).finite_inputs();
)";
}

// A checkout in repo/, whose sweeps run in its folder "my kernels".
class Repository : public Project {
 public:
  Repository() {
    require(
        "git init -q repo && mkdir 'repo/my kernels' && cd repo && git config user.name Test "
        "&& git config user.email test@example.com && git config commit.gpgsign false");
  }

  std::string require(const std::string& line) const {
    const Outcome outcome = shell(line);
    INFO(line << ": " << outcome.text);
    REQUIRE(outcome.code == 0);
    return std::string(trim(outcome.text));
  }

  // Gives its hash.
  std::string commit(const std::string& kernel) const {
    write("repo/my kernels/add.cu", kernel);
    return require(
        "cd repo && git add -A && git commit -q --allow-empty -m Change && "
        "git rev-parse HEAD");
  }

  void sweep_into(const std::string& night, const std::string& arguments) const {
    require(
        fmt::format("cd 'repo/my kernels' && {} run --device sim --seed 1 {} --out ../../{}; "
                    "test $? -le 1",
                    opsweep_word, arguments, night));
  }

  Json result(const std::string& nights, const std::string& cause) const {
    require(opsweep_word + " report --sarif r.sarif " + nights);
    const Json sarif = Json::parse(read_file(*this / "r.sarif"));
    for (const Json& each : sarif.at("runs").at(0).at("results")) {
      if (each.at("ruleId") == cause) return each;
    }
    throw std::runtime_error("no " + cause + " in " + sarif.dump());
  }

  Outcome bisect(const std::string& nights, const std::string& before = "") const {
    const std::string command = result(nights, "wrong_value").at("properties").at("bisect");
    return shell(fmt::format("export LC_ALL=C TMPDIR=\"$PWD\"; {} cd repo && {}", before, command));
  }
};

std::string place_of(const Json& location) {
  return location.at("/physicalLocation/artifactLocation/uri"_json_pointer).get<std::string>() +
         ":" + location.at("/physicalLocation/region/startLine"_json_pointer).dump();
}

const std::string right = source("a[i] + b[i]");
const std::string wrong = source("a[i] - b[i]");
const std::string cases = "--impl add.cu --cases 12";

TEST_CASE("the report's bisect command finds the commit that brought a finding in") {
  const Repository repository;
  repository.commit(right);
  repository.sweep_into("monday", cases);
  repository.commit(right);
  repository.commit(right);
  repository.commit("this does not compile");
  repository.commit(right);
  const std::string culprit = repository.commit(wrong);
  repository.commit(wrong);
  repository.sweep_into("tuesday", cases);
  repository.commit(wrong);  // with the seed files, which each checkout will remove

  const Outcome outcome = repository.bisect("tuesday --baseline monday");
  INFO(outcome.text);
  CHECK(outcome.code == 0);
  CHECK(has(outcome.text, culprit + " is the first bad commit"));
  CHECK(has(repository.require("git -C repo bisect log"), "git bisect skip"));
  CHECK(repository.require("git -C repo status --porcelain").empty());
  CHECK(place_of(repository.result("tuesday", "wrong_value").at("locations").at(0)) ==
        "my%20kernels/add.cu:8");
  CHECK(schema_errors("results.schema.json", repository / "tuesday/results.json").empty());
}

TEST_CASE("bisecting skips a commit whose crash hides the finding, and needs no absolute path") {
  const Repository repository;
  const std::string absolute = "--impl \"$PWD/add.cu\" --cases 12";
  repository.commit(right);
  repository.sweep_into("monday", absolute);
  repository.commit(right);
  const std::string culprit = repository.commit(wrong);
  for (int i = 0; i < 3; ++i) repository.commit(source("a[i] - b[i]", "__trap();"));
  repository.commit(wrong);
  repository.sweep_into("tuesday", absolute);

  CHECK(has(repository.result("monday tuesday", "wrong_value")["properties"]["bisect"],
            " --impl add.cu"));
  CHECK(has(repository.bisect("monday tuesday").text, culprit + " is the first bad commit"));
}

TEST_CASE("bisecting blames no commit where the earlier night merely missed the fault") {
  const Repository repository;
  const std::string rare = source("n == 77 ? a[i] - b[i] : a[i] + b[i]");
  repository.commit(rare);
  repository.sweep_into("monday", cases + " --shape 5");
  repository.commit(rare);
  repository.commit(rare);
  repository.sweep_into("tuesday", cases + " --shape 77");

  const Outcome outcome = repository.bisect("monday tuesday");
  INFO(outcome.text);
  CHECK(outcome.code != 0);
  CHECK(has(outcome.text, "both"));
  CHECK_FALSE(has(outcome.text, "is the first bad commit"));
}

TEST_CASE("bisecting a built plugin builds each commit, and needs to be told how") {
  const Repository repository;
  // Here a build copies the one of these two plugins that add.cu names.
  for (const auto& [name, text] : {std::pair("right", right), std::pair("wrong", wrong)}) {
    repository.write("add.cu", text);
    repository.require(
        fmt::format("XDG_CACHE_HOME=$PWD/{1} {0} list --impl add.cu && cp {1}/opsweep/*.so {1}.so",
                    opsweep_word, name));
  }
  repository.write("repo/.gitignore", "*.so\n");
  const std::string build = "cp \"../../$(cat add.cu).so\" add.so";
  const auto sweep = [&](const char* night) {
    repository.require("cd 'repo/my kernels' && " + build);
    repository.sweep_into(night, "--impl add.so --cases 12");
  };
  repository.commit("right");
  sweep("monday");
  repository.commit("wrong-headed");
  repository.commit("right");
  const std::string culprit = repository.commit("wrong");
  sweep("tuesday");

  const Outcome untold = repository.bisect("monday tuesday", "unset BUILD;");
  CHECK(has(untold.text, "BUILD: set it to the command that builds"));
  const Outcome outcome = repository.bisect("monday tuesday", "BUILD=" + shell_word(build) + ";");
  INFO(outcome.text);
  CHECK(has(outcome.text, culprit + " is the first bad commit"));
}

TEST_CASE("a race keeps its fingerprint and its date when its lines move") {
  const Repository repository;
  const std::string racy =
      source("a[i] + b[i]",
             "  __shared__ volatile float cell[256];\n"
             "  cell[threadIdx.x] = y[i];\n"
             "  if (i + 1 < n && threadIdx.x < 255) y[i] = cell[threadIdx.x + 1];\n");
  repository.commit(racy);
  repository.sweep_into("monday", cases);
  repository.commit("\n\n" + racy);
  repository.sweep_into("tuesday", cases);

  const Json before = repository.result("monday", "race");
  const Json after = repository.result("monday tuesday", "race");
  CHECK(std::set{place_of(after.at("locations").at(0)),
                 place_of(after.at("relatedLocations").at(0))} ==
        std::set<std::string>{"my%20kernels/add.cu:10", "my%20kernels/add.cu:11"});
  CHECK(after.at("partialFingerprints") == before.at("partialFingerprints"));
  CHECK(has(after.at("message").at("text"), "in 2 of 2 nights"));
}

TEST_CASE("a built plugin's wrong value is placed at its registration, through shards too") {
  const Project project;
  for (const std::string shard : {"1", "2"})
    project.sweep("pytorch_37743", {"--shard", shard + "/2", "--out", shard});
  const Outcome merged = project.opsweep({"merge", "1", "2"});
  INFO(merged.text);
  const Json location = merged.kernel("pytorch_37743").at("findings").at(0).at("locations").at(0);
  const std::filesystem::path file = source_root / location.at("file").get<std::string>();
  const std::string line = split(read_file(file), '\n').at(location.at("line").get<int>() - 1);
  CHECK(has(line, R"(OPSWEEP_KERNEL("pytorch_37743",)"));
}

}  // namespace
}  // namespace opsweep::test::checkout_test
