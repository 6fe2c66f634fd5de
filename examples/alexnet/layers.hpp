// What computes a layer: a kernel under test, or the reference.
#pragma once

#include <memory>

#include "harness/diagnose/checker.hpp"

namespace alexnet {

using namespace opsweep;

// Runs one operator of the layer with this name, and gives its outputs.
using Run = std::function<Arrays(const std::string& layer, const Case& c)>;

Case call(const char* op, Arrays inputs, Attributes attributes = {});

Arrays by_reference(const std::string& layer, const Case& c);

// Runs real kernels, and holds each call to the reference on the inputs that really reached it.
class Kernels {
 public:
  // The kernels of `impls` come before the built-in ones. Each call is timed `timed_runs` times.
  Kernels(const std::vector<std::string>& impls, Device device, int timed_runs);

  // Prints a line for each call if `verbose`, and any finding. A kernel that gives no outputs is
  // stood in for by the reference, so that the layers after it are still checked.
  Run runner(bool verbose);

  // The sum over the calls since the last time, for each timed run.
  std::vector<double> take_seconds();

  std::int64_t calls() const { return calls_; }
  std::int64_t failed_calls() const { return failed_calls_; }

 private:
  Checker& checker_for(const Case& c);
  Arrays run(const std::string& layer, const Case& c, bool verbose);

  Device device_;
  Catalogue catalogue_ = built_in_catalogue();
  std::vector<KernelEntry> kernels_;
  AdaptiveTimeout timeout_{120, 120};
  std::unique_ptr<Checker> checker_;  // only one, since each holds a worker with a CUDA context
  std::vector<double> seconds_;
  std::int64_t calls_ = 0;
  std::int64_t failed_calls_ = 0;
};

}  // namespace alexnet
