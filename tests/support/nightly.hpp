// For tests that hold one way of running a sweep to another.
#pragma once

#include "tests/support/product.hpp"

namespace opsweep::test {

// A sweep of these kernels of tests/faults/, under seed 1 unless `more` gives another.
inline Words sweep_of(const Words& kernels, const Words& more) {
  Words words{"run", "--impl", faults_plugin, "--seed", "1"};
  for (const std::string& kernel : kernels) words.insert(words.end(), {"--kernel", kernel});
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

inline Words with(Words words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

// The kernels' results but for their times, the coverage, and each seed file by its name.
inline Json substance(const Project& project, const Outcome& outcome) {
  Json all{{"complete", outcome.results.at("complete")}, {"code", outcome.code}};
  for (const char* key : {"coverage", "source"}) all[key] = outcome.results.value(key, Json());
  for (Json kernel : outcome.results.at("kernels")) {
    kernel.erase("seconds");
    kernel["error"].erase("worst_input");  // of several that are as bad, any may be named
    all["kernels"].push_back(kernel);
  }
  for (const std::filesystem::path file : project.seed_files()) {
    if (!file.filename().string().starts_with('.')) all["seeds"][file.filename()] = read_file(file);
  }
  return all;
}

}  // namespace opsweep::test
