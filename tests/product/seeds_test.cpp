// Seed files never drop out unnoticed.
#include <filesystem>

#include "tests/support/catch.hpp"
#include "tests/support/planted.hpp"

namespace opsweep::test::seeds_test {
namespace {

namespace fs = std::filesystem;

TEST_CASE("a sweep says what became of its seed files, and follows links to them") {
  const Release project;
  const Outcome found = project.sweep_with("wrong_when_large", "found", {"--seeds", "store"});
  CHECK(has(found.text, "note: there was no folder 'store', so no seed file is replayed; it has"));

  // Three cases do not reach the fault.
  const auto sweep = [&](Words more) {
    more.insert(more.end(), {"--cases", "3"});
    return project.sweep_with("wrong_when_large", "opsweep-out", more);
  };
  const Outcome typo = sweep({"--seeds", "stroe"});
  CHECK(typo.code == 0);
  CHECK(has(typo.text, "no folder 'stroe'"));
  CHECK(has(sweep({"--seeds", "stroe"}).text, "replayed 0 seed files in 'stroe'"));
  CHECK(has(sweep({}).text, "note: there is no folder 'seeds'"));

  REQUIRE(project.shell("mkdir seeds && ln -s ../store/add seeds/add && ln -s . seeds/loop").code ==
          0);
  const Outcome linked = sweep({});
  CHECK(linked.code == 1);
  CHECK(has(linked.text, "replayed 1 seed file in 'seeds'\n"));
  const Outcome narrowed =
      sweep({"--declare", "max_dim(0, -1, 4).max_dim(0, 0, 4)", "--shape", "4"});
  CHECK(has(narrowed.text, "replayed 0 of 1 seed file in 'seeds'; 1 no longer applies"));
  CHECK(narrowed.results.at("seeds").at("not_applicable") == 1);
  CHECK(has(project.opsweep({"run", "add", "--dtype", "f16", "--cases", "3"}).text,
            "replayed 0 of 1 seed file in 'seeds'; the sweep left out 1"));

  fs::rename(project / "store", project / "moved");
  const Outcome broken = sweep({});
  CHECK(broken.code == 2);
  CHECK(has(broken.text, "'seeds/add': it is a link to '../store/add', which does not exist"));
}

TEST_CASE("a fault is fixed only once its recorded case has run again and passed") {
  const Release project;
  project.sweep_with("wrong_when_large", "before");
  const Words against{"after", "--baseline", "before"};
  project.sweep_with("", "after", {"--seeds", "sedes"});
  const Json typo = project.gate(against);
  CHECK(typo.at("fixed").empty());
  CHECK(Release::codes(typo.at("lost_coverage")) == Words{"not_replayed"});
  CHECK(project.reasons(against) == Words{"lost_coverage"});
  CHECK(project.reasons(against, {{"allow", {"not_replayed"}}}).empty());

  for (const char* shard : {"1", "2"})
    project.sweep_with("", shard, {"--shard", shard + std::string("/2")});
  CHECK(has(project.opsweep({"merge", "2", "1", "--out", "after"}).text, "replayed 1 seed file"));
  CHECK(Release::codes(project.gate(against).at("fixed")) == Words{"fixed"});
  CHECK(project.reasons(against).empty());
}

TEST_CASE("seeds says what each file does, and prunes nothing that may still fail") {
  const Release project;
  project.sweep_with("wrong_when_large", "out");
  project.sweep_with("refuses_empty", "out");
  const Words all = project.seed_files();  // with the large case's arrays
  REQUIRE(all.size() > 2);

  const Outcome listed = project.with_faults("refuses_empty", {"seeds"});
  CHECK(listed.code == 1);
  CHECK(has(listed.text, ".json: fails on my_add\n"));
  CHECK(has(listed.text, ".json: passes on my_add; --prune would remove it\n"));
  for (const Words& other_kernels : {Words{}, {"--impl", OPSWEEP_SIZES}}) {
    Words words{"seeds", "--prune", "--device", "sim"};
    words.insert(words.end(), other_kernels.begin(), other_kernels.end());
    CHECK(has(project.opsweep(words).text, "kept, since it is from the kernel 'my_add' of --impl"));
  }
  const Outcome elsewhere = project.shell(
      shell_word(OPSWEEP_PROGRAM) + " seeds --prune --device sim:sm_90 --impl " OPSWEEP_PLANTED);
  CHECK(has(elsewhere.text, "kept, since it was found on the simulator (sm_80)"));
  const std::string namesake = "other/" + fs::path(OPSWEEP_PLANTED).filename().string();
  project.write(namesake, read_file(OPSWEEP_PLANTED));
  CHECK(has(project.opsweep({"seeds", "--prune", "--device", "sim", "--impl", namesake}).text,
            "passes on my_add; kept, since it is from the kernel"));
  CHECK(project.seed_files() == all);

  CHECK(has(project.with_faults("refuses_empty", {"seeds", "--prune"}).text, "; removed 1\n"));
  REQUIRE(project.seed_files().size() == 1);
  CHECK(has(project.seed_files()[0], "launch_error"));

  // As if the plugin had once had a kernel in f16.
  Json orphan = Json::parse(read_file(project.seed_files()[0]));
  std::string name = orphan.at("case");
  orphan["case"] = name.replace(name.find("f32"), 3, "f16");
  project.write("seeds/orphan.json", orphan.dump());
  CHECK(has(project.with_faults("refuses_empty", {"seeds", "seeds", "--prune"}).text,
            "seeds/orphan.json: applies to no kernel; removing it"));
  CHECK(project.seed_files().size() == 1);
  CHECK(project.opsweep({"seeds", "--seeds", "nowhere"}).code == 2);
}

TEST_CASE("seeds keeps a file that needs a flag or a declaration, from any working folder") {
  const Release project;
  project.write("src/k.cu", read_file(example));
  const auto seeds = [&](const std::string& more) {
    return project
        .shell("cd src && " + shell_word(OPSWEEP_PROGRAM) +
               " seeds ../seeds --device sim --impl k.cu -DFIXED --prune " + more)
        .text;
  };
  REQUIRE(project.opsweep({"run", "--impl", "src/k.cu", "-DMODE=1", "--declare", "deterministic"})
              .code == 1);
  CHECK(has(seeds(""), "kept, since it was found with the flag -DMODE=1"));
  CHECK(has(seeds("-DMODE=2"), "kept, since it was found under .deterministic()"));
  CHECK(has(seeds("-DMODE=2 --declare deterministic"), "passes on my_mod_grad; removing it"));
}

}  // namespace
}  // namespace opsweep::test::seeds_test
