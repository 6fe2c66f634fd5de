// instruction_page SAMPLES [PAGE]
// Prints docs/simulator-instructions.md, by what the decoder makes of each sample statement. Given
// that page too, it checks that it is up to date.

#include <fmt/core.h>

#include <algorithm>

#include "core/text.hpp"
#include "simulator/engine/engine.hpp"
#include "tests/manual/generated_page.hpp"

namespace opsweep::test {
namespace {

constexpr const char* introduction = R"(# PTX instructions on the simulator

<!-- Made by scripts/instruction-page. Edit the decoder, or tests/manual/ptx_samples.txt. -->

This page is made by putting sample statements through the simulator's decoder, as code for sm_90.
There are samples of every instruction and special register in version 9.1 of the PTX manual.

A statement that is not simulated matters only if a thread reaches it. The result then names it, and
the kernel gets no verdict. [The simulator](simulator.md) lists the runtime calls and libraries that
it lacks.
)";

std::string module_around(const std::string& statement) {
  return R"(.version 8.0
.target sm_90
.address_size 64
.func (.reg .b32 result) callee(.reg .b32 argument) { mov.b32 result, argument; ret; }
.visible .entry k() {
  .reg .pred p<4>;
  .reg .b8 b;
  .reg .b16 h<4>;
  .reg .b32 r<8>;
  .reg .b64 x<4>;
  .reg .b128 q;
  .reg .v4 .b32 v;
targets: .branchtargets end;
prototype: .callprototype (.reg .b32 _) _ (.reg .b32 _);
)" + statement +
         "\nend:\n  ret;\n}\n";
}

bool is_simulated(const std::string& statement) {
  const std::string text = module_around(statement);
  sim::Engine engine({.architecture = sim::sm_90});
  const sim::Program& program = engine.kernel(engine.load_module(text), "k").program();
  return std::ranges::count(program.diagnostics, sim::FindingKind::unsimulated,
                            &sim::Diagnostic::kind) == 0;
}

struct SampledInstruction {
  std::string name;
  bool any_simulated = false;
  std::vector<std::string> refused{};
};

struct Group {
  std::string title;
  std::vector<SampledInstruction> instructions{};
};

std::vector<Group> decode_samples(const std::string& text) {
  std::vector<Group> groups;
  for (const std::string& line : split(text, '\n')) {
    if (line.starts_with("= ")) groups.push_back({line.substr(2)});
    const std::size_t bar = line.find(" | ");
    if (line.starts_with('#') || bar == line.npos) continue;
    auto& all = groups.at(groups.size() - 1).instructions;
    if (const std::string name = line.substr(0, bar); all.empty() || all.back().name != name)
      all.push_back({name});
    if (const std::string statement = line.substr(bar + 3); is_simulated(statement)) {
      all.back().any_simulated = true;
    } else {
      all.back().refused.push_back(statement);
    }
  }
  return groups;
}

std::string section(const Group& group) {
  std::vector<std::string> simulated, missing, forms;
  for (const SampledInstruction& instruction : group.instructions) {
    (instruction.any_simulated ? simulated : missing).push_back("`" + instruction.name + "`");
    if (instruction.any_simulated)
      forms.insert(forms.end(), instruction.refused.begin(), instruction.refused.end());
  }
  std::string text = fmt::format("\n## {}\n", group.title);
  if (!missing.empty()) text += fmt::format("\n**Not simulated:** {}.\n", join(missing, ", "));
  if (!simulated.empty()) text += fmt::format("\n**Simulated:** {}.\n", join(simulated, ", "));
  if (!forms.empty())
    text += fmt::format("\nThese forms of them are not:\n\n```\n{}\n```\n", join(forms, "\n"));
  return text;
}

std::string page(const std::string& samples) {
  std::string text = introduction;
  for (const Group& group : decode_samples(read_file(samples))) text += section(group);
  return text;
}

}  // namespace
}  // namespace opsweep::test

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  return opsweep::test::print_or_check(opsweep::test::page(argv[1]), argv[2],
                                       "scripts/instruction-page");
}
