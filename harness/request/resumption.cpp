#include "harness/request/resumption.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/error.hpp"
#include "harness/sweep/merge.hpp"
#include "reports/results_json.hpp"

namespace opsweep {

Resumption::Resumption(Path out, Path seed_folder, std::string command, bool wanted)
    : out_(std::move(out)), seed_folder_(std::move(seed_folder)), command_(std::move(command)) {
  if (auto header = wanted ? Journal::header_in(out_) : std::nullopt) {
    header_ = std::move(*header);
    earlier_ = parse_results(header_.results);
  }
}

Journal::SeedFile Resumption::file_of(const Seed& seed) const {
  return {seed.path.lexically_relative(seed_folder_), seed.hash};
}

void Resumption::keep_first_seeds(std::vector<Seed>& seeds) const {
  if (!earlier_) return;
  const std::set<Journal::SeedFile> first(header_.seeds.begin(), header_.seeds.end());
  std::erase_if(seeds, [&](const Seed& seed) { return !first.contains(file_of(seed)); });
}

void Resumption::require_same_sweep(const Results& results, const std::vector<Seed>& seeds) const {
  std::string difference = sweep_difference(earlier_.value(), results);
  if (earlier_->shard != results.shard) difference = "it is of another --shard";
  std::set<Journal::SeedFile> present;
  for (const Seed& seed : seeds) present.insert(file_of(seed));
  for (const Journal::SeedFile& file : header_.seeds) {
    if (difference.empty() && !present.contains(file)) {
      difference = fmt::format("its seed file '{}' has changed or is gone from '{}'", file.path,
                               seed_folder_.string());
    }
  }
  if (difference.empty()) return;
  throw BadInput(
      fmt::format("the journal in '{}' is of another sweep: {}\n  to go on with that one: {}\n  to "
                  "start this one, leave out --resume",
                  out_.string(), difference, header_.command));
}

Journal Resumption::take_journal(Results& results, const std::vector<Seed>& seeds) const {
  if (earlier_) require_same_sweep(results, seeds);
  // A requeued task may start while the one before it is still dying, and a short sweep soon ends.
  constexpr double seconds_to_wait = 10;
  auto journal = Journal::open(out_, seconds_to_wait);
  if (!journal) {
    throw BadInput(fmt::format(
        "another sweep is still running in '{}'; give this one its own --out", out_.string()));
  }
  if (earlier_) {
    journal->resume();
    results.started = earlier_->started;
    results.seconds = journal->seconds();
    for (const Machine& machine : earlier_->machines) {
      if (std::ranges::count(results.machines, machine) == 0) results.machines.push_back(machine);
    }
  } else {
    journal->discard();
  }
  return std::move(*journal);
}

void Resumption::begin(Journal& journal, const Results& results,
                       const std::vector<Seed>& seeds) const {
  if (earlier_) return;
  Journal::Header header{results_json(results), command_, {}};
  for (const Seed& seed : seeds) header.seeds.push_back(file_of(seed));
  journal.begin(header);
}

}  // namespace opsweep
