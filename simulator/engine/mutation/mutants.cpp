#include "simulator/engine/mutation/mutants.hpp"

#include <fmt/core.h>

#include "simulator/engine/mutation/changes.hpp"
#include "simulator/engine/mutation/user_code.hpp"

namespace opsweep::sim {
namespace {

// At one place. An unrolled loop has another constant in each copy.
constexpr int most_constants = 4;

std::string place_of(const SourceLine& source) {
  const std::string_view name = source.file.substr(source.file.rfind('/') + 1);
  return fmt::format("{}:{}:{}", name, source.line, source.column);
}

// nvcc gives all of a statement's operations one column, and so it does their unrolled copies.
// Each is a mutant of its own, up to this many, which are spread from the first to the last.
constexpr size_t most_alike = 4;

// A change of one statement.
struct Site {
  uint32_t statement;
  size_t position;  // among the statement's changes
  std::string words;
  bool is_of_constant;
  uint64_t id = 0;  // of its mutant
};

// Triton gives each operation its own column, so like changes there are one mistake.
void name_alike(const std::string& place, const std::vector<Site*>& alike, bool is_triton) {
  const size_t count = is_triton ? alike.size() : std::min(alike.size(), most_alike);
  for (size_t i = 0; i < count; ++i) {
    Site& site = *alike[i == 0 ? 0 : i * (alike.size() - 1) / (count - 1)];
    if (i > 0 && !is_triton) site.words += fmt::format(" (#{})", i + 1);
    site.id = std::max<uint64_t>(std::hash<std::string>{}(place + site.words), 1);
  }
}

// In the order of their statements.
std::vector<Site> find_sites(const Function& function, const DataFlow& flow, bool is_triton) {
  const std::vector<bool> is_user = find_user_code(function, flow, is_triton);
  std::vector<Site> sites;
  for (uint32_t number = 0; number < function.statements.size(); ++number) {
    if (!is_user[number]) continue;
    size_t position = 0;
    for (Change& change : changes_of(function, flow, number, function.registers.size()))
      sites.push_back({number, position++, std::move(change.words), change.is_of_constant});
  }
  std::map<std::pair<std::string, std::string>, std::vector<Site*>> groups;
  for (Site& site : sites)
    groups[{place_of(function.statements[site.statement].source), site.words}].push_back(&site);
  for (const auto& [key, alike] : groups) name_alike(key.first, alike, is_triton);
  std::erase_if(sites, [](const Site& site) { return site.id == 0; });
  return sites;
}

// The compiler sets a constant wherever it likes, so that is shown where it is first used. But a
// masked load's default value belongs to the load.
bool is_hoisted_constant(const Function& function, const DataFlow& flow, uint32_t number) {
  const Statement& statement = function.statements[number];
  if (!sets_constant(statement) || flow.readers[number].empty()) return false;
  return std::ranges::none_of(flow.writers[statement.operands[0].index], [&](uint32_t writer) {
    return function.statements[writer].mnemonic() == "ld";
  });
}

// `moved` has each old statement's new number.
void move_labels(std::vector<Operand>& operands, const std::vector<uint32_t>& moved) {
  for (Operand& operand : operands) {
    if (operand.form == Operand::Form::label) operand.index = moved[operand.index];
  }
}

}  // namespace

std::vector<Mutant> list_mutants(const Function& function, bool is_triton) {
  const DataFlow flow(function);
  std::vector<Mutant> all;
  std::map<std::string, int> constants;
  for (Site& site : find_sites(function, flow, is_triton)) {
    const Statement& statement = function.statements[site.statement];
    if (const auto known = std::ranges::find(all, site.id, &Mutant::id); known != all.end()) {
      known->places.push_back(site.statement);
      continue;
    }
    if (site.is_of_constant && ++constants[place_of(statement.source)] > most_constants) continue;
    const std::vector<uint32_t>& readers = flow.readers[site.statement];
    const bool is_hoisted = is_hoisted_constant(function, flow, site.statement);
    const SourceLine& shown = (is_hoisted ? function.statements[readers[0]] : statement).source;
    all.push_back(
        {site.id, std::string(shown.file), shown.line, std::move(site.words), {site.statement}});
  }
  return all;
}

std::optional<Function> with_mutant(const Function& function, bool is_triton, uint64_t id) {
  const DataFlow flow(function);
  std::map<uint32_t, size_t> positions;  // by statement
  for (const Site& site : find_sites(function, flow, is_triton)) {
    if (site.id == id) positions.try_emplace(site.statement, site.position);
  }
  if (positions.empty()) return std::nullopt;
  Function mutated = function;
  std::vector<Statement>& statements = mutated.statements;
  statements.clear();
  std::vector<uint32_t> moved;
  for (uint32_t number = 0; number < function.statements.size(); ++number) {
    moved.push_back(statements.size());
    const auto found = positions.find(number);
    if (found == positions.end()) {
      statements.push_back(function.statements[number]);
      continue;
    }
    Change change = changes_of(function, flow, number, mutated.registers.size())[found->second];
    std::ranges::move(change.replacement, std::back_inserter(statements));
    std::ranges::copy(change.temporaries, std::back_inserter(mutated.registers));
  }
  for (Statement& statement : statements) move_labels(statement.operands, moved);
  for (std::vector<Operand>& table : mutated.branch_tables) move_labels(table, moved);
  return mutated;
}

}  // namespace opsweep::sim
