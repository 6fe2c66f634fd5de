#include "harness/cli/resume.hpp"

#include <fmt/core.h>

#include <set>

#include "core/error.hpp"
#include "core/text.hpp"
#include "harness/cli/reporter.hpp"
#include "harness/sweep/merge.hpp"
#include "reports/json.hpp"
#include "reports/read_results.hpp"

namespace opsweep {
namespace {

// A requeued task may start while the one before it is still dying, and a short sweep soon ends.
constexpr double seconds_to_wait = 10;

std::string label(const Seed& seed, const Path& folder) {
  return fmt::format("{} {}", seed.hash, seed.path.lexically_relative(folder).string());
}

std::vector<std::string> labels(const std::vector<Seed>& seeds, const Path& folder) {
  std::vector<std::string> all;
  all.reserve(seeds.size());
  for (const Seed& seed : seeds) all.push_back(label(seed, folder));
  return all;
}

}  // namespace

Resumption::Resumption(const Arguments& arguments) : arguments_(arguments) {
  if (arguments.resume) header_ = Journal::header_in(arguments.out);
  if (header_) earlier_ = parse_results(header_->results);
}

void Resumption::keep_first_seeds(std::vector<Seed>& seeds) const {
  if (!header_) return;
  std::set<std::string> first(header_->seeds.begin(), header_->seeds.end());
  std::erase_if(seeds,
                [&](const Seed& seed) { return first.erase(label(seed, arguments_.seeds)) == 0; });
}

void Resumption::check(const Results& wanted, const std::vector<Seed>& seeds) const {
  if (!earlier_ || !header_) return;
  std::string difference = sweep_difference(*earlier_, wanted);
  if (earlier_->shard != wanted.shard) difference = "it is of another --shard";
  const std::vector<std::string> present = labels(seeds, arguments_.seeds);
  for (const std::string& seed : header_->seeds) {
    if (difference.empty() && std::ranges::count(present, seed) == 0) {
      difference = fmt::format("its seed file '{}' has changed or is gone from '{}'",
                               seed.substr(seed.find(' ') + 1), arguments_.seeds);
    }
  }
  if (difference.empty()) return;
  throw BadInput(
      fmt::format("the journal in '{}' is of another sweep: {}\n  to go on with that one: {}\n  to "
                  "start this one, leave out --resume",
                  arguments_.out, difference, header_->command));
}

Journal Resumption::take_journal(Results& results) const {
  auto journal = Journal::open(arguments_.out, seconds_to_wait);
  if (!journal) {
    throw BadInput(fmt::format(
        "another sweep is still running in '{}'; give this one its own --out", arguments_.out));
  }
  if (earlier_) {
    journal->resume();
    results.started = earlier_->started;
    results.seconds = journal->seconds();
    for (const Machine& machine : earlier_->machines) {
      if (std::ranges::count(results.machines, machine) == 0) results.machines.push_back(machine);
    }
    say(fmt::format("resuming the sweep of {}, after {:.1f} s", results.started, results.seconds));
  } else {
    journal->discard();
    if (arguments_.resume) say("note: there is no journal to resume from, so this is the start");
  }
  return std::move(*journal);
}

void Resumption::begin(Journal& journal, const Results& results,
                       const std::vector<Seed>& seeds) const {
  journal.begin({results_json(results), command(), labels(seeds, arguments_.seeds)});
}

std::string Resumption::command() const {
  std::string text = shell_word(arguments_.program);
  for (const std::string& word : arguments_.words) text.append(" ").append(shell_word(word));
  return arguments_.resume ? text : text + " --resume";
}

}  // namespace opsweep
