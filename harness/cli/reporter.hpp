// Tells the user how a command is going, and writes results.json.
#pragma once

#include "harness/cli/arguments.hpp"
#include "harness/sweep/sweep.hpp"
#include "reports/console.hpp"

namespace opsweep {

// Results with no kernels yet, of this command on this machine.
Results blank_results(const Arguments& arguments, std::string seed, const Device& device,
                      const std::optional<Tolerance>& tolerance);

class Reporter final : public SweepListener {
 public:
  // Replaces an earlier results.json with an incomplete one, so that a run which is killed does not
  // leave another's verdict standing. Make it only once the call is known to be good.
  Reporter(const Arguments& arguments, Results blank);

  void progressed(double fraction, const KernelEntry& kernel) override;
  void found(const KernelResult& so_far) override;
  void finished(const KernelResult& result) override;
  void could_not_record(const std::string& error) override { record_error_ = error; }
  void stopped(const std::string& reason) override { results_.unfinished = reason; }

  // Something that was asked for and has no kernel to run.
  void unserved(const std::string& what, const std::string& reason, bool asked_for);

  const Results& results() const { return results_; }

  // Gives the exit code. Throws BadInput, after the results are out, if something was not recorded.
  int close();

 private:
  void print_pending();
  void clear_progress();

  void save_findings();
  void save_when_due();

  Path folder_;
  Results results_;
  Palette palette_;
  bool shows_progress_;
  bool kernels_asked_for_;
  std::size_t printed_ = 0;
  std::string record_error_;
  std::map<std::string, KernelResult> found_;  // by title: what a killed sweep leaves
  bool has_unsaved_ = false;
  double next_save_ = 0;
  std::set<std::string> announced_;
  Stopwatch clock_;
  double last_progress_ = 0;
};

Palette stdout_palette();

// A stopped sweep has hundreds of these, and one line says it for all.
inline bool is_merely_interrupted(const KernelResult& kernel) {
  return kernel.reason_code == "interrupted" && kernel.findings.empty();
}

// A line on standard output, at once.
void say(const std::string& line);

// "on the simulator (sm_80), as this machine has no NVIDIA GPU"
std::string where(const Device& device);

}  // namespace opsweep
