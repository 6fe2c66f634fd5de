#include "tests/support/catch.hpp"
#include "tests/support/nightly.hpp"

namespace opsweep::test::merge_test {
namespace {

namespace fs = std::filesystem;

// Runs each shard into shards/I, and gives the command that merges them, last first.
Words run_shards(const Project& project, const Words& words, int count) {
  Words merge{"merge"};
  for (int i = count; i >= 1; --i) {
    const std::string out = "shards/" + std::to_string(i);
    project.opsweep(
        with(words, {"--shard", std::to_string(i) + "/" + std::to_string(count), "--out", out}));
    merge.push_back(out);
  }
  return merge;
}

TEST_CASE("merged shards have the cases, findings and seed files of one run") {
  // Among them are faults with symptoms, two faults in a kernel, and advice that rests on the worst
  // of all cases.
  const Words words = sweep_of({"three_ulps*", "mxnet_9844", "pytorch_37743", "ignores_strides",
                                "stale_output", "stale_scratch", "ik_llama_2502", "pytorch_124644",
                                "cudnn_frontend_483", "varies", "half_sum"},
                               {"--cases", "90"});
  const Project one;
  const Project sharded;
  // On the second night the faults are on file.
  for (const auto& [seed, count] : {std::pair("1", 7), std::pair("2", 2)}) {
    const Words night = with(words, {"--seed", seed});
    const Outcome whole = one.opsweep(night);
    CHECK(has(whole.text, "it also shows as"));
    const Words merge = run_shards(sharded, night, count);
    // A merge before the first shard has come must leave nothing extra on file.
    CHECK(sharded.opsweep({merge.begin(), merge.end() - 1}).results["complete"] == false);
    const Outcome merged = sharded.opsweep(merge);
    INFO(merged.text);
    CHECK(Json::diff(substance(one, whole), substance(sharded, merged)) == Json::array());
    CHECK(merged.results["merged_shards"] == count);
    CHECK_FALSE(merged.results.contains("shard"));
    for (const char* out : {"opsweep-out", "shards/1"})
      CHECK(schema_errors("results.schema.json", sharded / out + "/results.json").empty());
  }
}

TEST_CASE("shards merge on another machine, with more of them than cases, large inputs and all") {
  const Project there;
  const Words words =
      sweep_of({"ggml_1367", "jax_40028_ok", "unsimulated"}, {"--cases", "3", "--shape", "2x1100"});
  const Words merge = run_shards(there, words, 4);
  CHECK(there.seed_files().empty());
  const Project here;
  fs::rename(there / "shards", here / "shards");
  const Outcome merged = here.opsweep(merge);
  INFO(merged.text);
  CHECK(merged.kernel("jax_40028_ok")["status"] == "pass");
  CHECK(merged.kernel("jax_40028_ok")["cases"] == 3);
  CHECK(merged.kernel("unsimulated")["reason_code"] == "unsimulated");
  CHECK(here.seed_files().size() > 1);
  const Json finding = merged.kernel("ggml_1367")["findings"].at(0);
  CHECK(fs::exists(here / "opsweep-out/" + finding["seed_file"].get<std::string>()));
  fs::rename(here / "shards", here / "moved");
  CHECK(here.shell(finding["replay"]).code == 1);

  fs::rename(here / "moved", here / "shards");
  here.shell("rm -r shards/*/seeds");
  const Outcome bare = here.opsweep(merge);
  CHECK(bare.code == 2);
  CHECK(bare.results["complete"] == false);
  CHECK(here.shell(bare.kernel("ggml_1367")["findings"].at(0)["replay"]).code == 1);
}

TEST_CASE("a missing or unfinished shard is no pass, and a foreign or damaged one is refused") {
  const Project project;
  const Words words{"run", "add", "--dtype", "f16,f32", "--seed", "1", "--cases", "12"};
  CHECK(project.opsweep(run_shards(project, words, 3)).code == 0);
  fs::create_directory(project / "bare");
  const Outcome missing = project.opsweep({"merge", "shards/1", "bare", "shards/3/results.json"});
  CHECK(missing.code == 3);
  CHECK(missing.results["unfinished"] == "of 3, shard 2 is missing");

  const std::string text = read_file(project / "shards/2/results.json");
  const auto with_second = [&](const std::function<void(Json&)>& change) {
    Json second = Json::parse(text);
    change(second);
    project.write("other/results.json", second.dump());
    return project.opsweep({"merge", "other", "shards/1", "shards/3"});
  };
  CHECK(has(with_second([](Json& json) { json["recorded_seeds"] = 2; }).results["unfinished"],
            "had none of those"));
  const Outcome killed = with_second([](Json& json) {
    json["complete"] = false;
    json["kernels"].erase(0);
  });
  CHECK(killed.code == 3);
  CHECK(killed.results["kernels"][0]["cases"] == 8);
  CHECK(killed.results["kernels"][1]["cases"] == 12);

  const auto refuses = [&](const Outcome& outcome, const std::string& cause) {
    INFO(outcome.text);
    CHECK(outcome.code == 2);
    CHECK(has(outcome.text, cause));
    CHECK(outcome.results == killed.results);
  };
  refuses(with_second([](Json& json) { json["kernels"].erase(0); }), "other kernels");
  refuses(with_second([](Json& json) { json["plugins"][0]["hash"] = "0"; }), "plugin 'ops.so'");
  refuses(with_second([](Json& json) { json["device"]["kind"] = "cuda"; }), "its device");
  refuses(with_second([](Json& json) { json["shard"] = "4/3"; }), "'shard' must be");
  refuses(with_second([](Json& json) { json["kernels"][1]["cases"] = -1; }),
          "other/results.json': 'kernels[1].cases' must be");
  for (const auto& [more, cause] : std::vector<std::pair<Words, std::string>>{
           {{"--shard", "2/3", "--seed", "2"}, "its seed is 2, not 1"},
           {{"--shard", "2/3", "--cases", "13"}, "its --cases is 13, not 12"},
           {{"--shard", "2/3", "--atol", "1"}, "its tolerance"},
           {{"--shard", "2/4"}, "one of 4, not of 3"},
           {{"--shard", "1/3"}, "shard 1/3 is also in 'shards/1'"},
           {{}, "not from a run with --shard"}}) {
    project.opsweep(with(with(words, more), {"--out", "other"}));
    refuses(project.opsweep({"merge", "shards/1", "other"}), cause);
  }
  project.write("other/results.json", text.substr(0, text.size() / 2));
  refuses(project.opsweep({"merge", "shards/1", "other"}), "at line");
  refuses(project.opsweep({"merge", "shards/1", "absent"}), "absent");
  refuses(project.opsweep({"merge", "shards/1", "--out", "shards/1/"}), "would replace");
}

TEST_CASE("a .cu file is the same plugin wherever it was compiled, until it is edited") {
  const Project project;
  const auto shard = [&](const std::string& folder, const std::string& which,
                         const std::string& more) {
    project.write(folder + "/k.cu", read_file(example) + more);
    project.opsweep({"run", "--impl", folder + "/k.cu", "--seed", "1", "--cases", "9", "-DFIXED",
                     "--shard", which, "--out", folder});
  };
  shard("a", "1/2", "");
  shard("b", "2/2", "");
  CHECK(project.opsweep({"merge", "a", "b"}).code == 0);
  shard("b", "2/2", "int edited;\n");
  CHECK(has(project.opsweep({"merge", "a", "b"}).text, "has other code or flags"));
}

}  // namespace
}  // namespace opsweep::test::merge_test
