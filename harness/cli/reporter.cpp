#include "harness/cli/reporter.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>

#include "core/text.hpp"
#include "harness/execute/machine.hpp"
#include "harness/record/findings_channel.hpp"
#include "harness/record/results_file.hpp"
#include "harness/system/installation.hpp"

namespace opsweep {
namespace {

bool is_terminal(int fd) {
  const char* type = std::getenv("TERM");
  return isatty(fd) != 0 && (type == nullptr || std::string_view(type) != "dumb");
}

// A reader that has gone, as `head` does, must not cost the seed files and the results.
void write_out(std::FILE* stream, const std::string& text) {
  std::fwrite(text.data(), 1, text.size(), stream);
  std::fflush(stream);
}

}  // namespace

void say(const std::string& line) { write_out(stdout, line + "\n"); }

std::string where(const Device& device) {
  return "on " + describe(device.info) +
         (device.others.empty() ? "" : fmt::format(" and {} more like it", device.others.size())) +
         (device.sanitizer.empty() ? "" : ", with compute-sanitizer") +
         (device.for_want_of_gpu ? ", as this machine has no NVIDIA GPU" : "");
}

Palette stdout_palette() {
  const char* no_colour = std::getenv("NO_COLOR");
  return {is_terminal(STDOUT_FILENO) && (no_colour == nullptr || *no_colour == 0)};
}

Results blank_results(const Arguments& arguments, std::string seed, const Device& device,
                      const std::optional<Tolerance>& tolerance) {
  Results results;
  results.command = arguments.command;
  results.version = installation::version();
  results.seed = std::move(seed);
  results.device = device.info;
  results.tolerance = tolerance;
  results.sanitized = !device.sanitizer.empty();
  results.tier = arguments.exhaustive ? "exhaustive" : arguments.large ? "large" : "";
  results.started = utc_now();
  results.machines = {this_machine(device)};
  return results;
}

Reporter::Reporter(const Arguments& arguments, Results blank)
    : folder_(arguments.out),
      results_(std::move(blank)),
      palette_(stdout_palette()),
      shows_progress_(is_terminal(STDOUT_FILENO) && is_terminal(STDERR_FILENO)),
      kernels_asked_for_(!arguments.impls.empty() || !arguments.kernels.empty()) {
  save_findings();
  if (arguments.sanitize && results_.device.kind == "sim") {
    say("note: --sanitize changes nothing on the simulator, whose own checks are always on");
  }
}

void Reporter::save_findings() {
  const double began = clock_.seconds();
  Results so_far = results_;
  so_far.leave_unfinished("it is still running, or was killed");
  so_far.kernels.clear();
  for (const auto& [title, kernel] : found_) so_far.kernels.push_back(kernel);
  has_unsaved_ = false;
  write_results(folder_, so_far);
  // A plugin with hundreds of faults must not spend its time here.
  if (!found_.empty()) next_save_ = began + 20 * (clock_.seconds() - began);
}

void Reporter::found(const KernelResult& so_far) {
  found_.insert_or_assign(so_far.title(), so_far);
  has_unsaved_ = true;
  save_when_due();
}

void Reporter::save_when_due() {
  // Most sweeps end before anyone would look, and print the whole diagnosis.
  constexpr double seconds_before_announcing = 10;
  for (const auto& [title, kernel] : found_) {
    for (const Finding& finding : kernel.findings) {
      if (clock_.seconds() < seconds_before_announcing || finding.seed_file.empty() ||
          !announced_.insert(finding.replay).second)
        continue;
      clear_progress();
      say(printable(
          fmt::format("found {} in {}: {}", name_of(finding.cause), title, finding.replay)));
    }
  }
  try {
    if (has_unsaved_ && clock_.seconds() >= next_save_) save_findings();
  } catch (const BadInput& error) {
    record_error_ = error.what();
  }
}

void Reporter::progressed(double fraction, const KernelEntry& kernel) {
  save_when_due();
  if (!shows_progress_ || clock_.seconds() < last_progress_ + 0.1) return;
  last_progress_ = clock_.seconds();
  const auto filled = static_cast<std::size_t>(fraction * 20);
  write_out(stderr,
            fmt::format("\r\x1b[K[{:<20}] {:3.0f}% {} {}", std::string(filled, '#'), 100 * fraction,
                        file_word(kernel.name).substr(0, 40), name_of(kernel.dtype)));
}

void Reporter::clear_progress() {
  if (shows_progress_ && last_progress_ > 0) write_out(stderr, "\r\x1b[K");
}

void Reporter::print_pending() {
  clear_progress();
  write_out(stdout, kernel_text(std::span(results_.kernels).subspan(printed_), palette_,
                                results_.tier == "exhaustive"));
  printed_ = results_.kernels.size();
}

void Reporter::finished(const KernelResult& result) {
  for (const Finding& finding : result.findings) announced_.insert(finding.replay);
  const bool same_kernel = !is_merely_interrupted(result) && printed_ < results_.kernels.size() &&
                           results_.kernels.back().name == result.name &&
                           results_.kernels.back().op == result.op &&
                           results_.kernels.back().declarations == result.declarations;
  if (!same_kernel) print_pending();
  results_.kernels.push_back(result);
  // A seed that a kernel does not take is no gap in that kernel's checks.
  results_.kernels.back().asked_for |=
      kernels_asked_for_ && !result.name.empty() && result.reason_code != "not_applicable";
  if (is_merely_interrupted(result)) ++printed_;
  if (!result.findings.empty()) print_pending();
}

void Reporter::unserved(const std::string& what, const std::string& reason, bool asked_for) {
  KernelResult result;
  result.op = what;
  result.reason_code = "no_kernel";
  result.reason = reason;
  result.asked_for = asked_for;
  result.set_status();
  finished(result);
}

int Reporter::close() {
  print_pending();
  if (!record_error_.empty()) results_.unfinished = record_error_;
  results_.complete = results_.unfinished.empty();
  results_.seconds += clock_.seconds();
  const Path file = write_results(folder_, results_);
  if (!results_.complete) say("incomplete: " + printable(results_.unfinished));
  say(fmt::format("{} in {:.1f} s; results in {}", summary_text(results_, palette_),
                  clock_.seconds(), printable(file.string())));
  hand_over_findings(results_);
  if (!record_error_.empty()) throw BadInput(record_error_);
  return exit_code(results_);
}

}  // namespace opsweep
