#include "harness/execute/worker_executor.hpp"

#include <fmt/core.h>

#include <numeric>

#include "core/operator.hpp"
#include "core/text.hpp"

namespace opsweep {
namespace {

// The simulator's memory is the host's. A repeated case that needs more runs only chosen blocks.
constexpr std::uint64_t most_simulated_bytes = 1 << 30;

// `spec` and `buffer` are as on the device.
protocol::Launch launch_request(const KernelEntry& kernel, const Device& device,
                                const CaseSpec& spec, const DeviceBuffer& buffer) {
  protocol::Launch request;
  request.kernel = kernel.index;
  request.tensors = buffer.places();
  request.inputs = static_cast<int>(spec.inputs.size());
  for (const auto& [name, value] : spec.space.attributes)
    request.attributes.push_back({name, value});
  request.bytes = request.device_bytes = buffer.bytes();
  request.step_budget = step_budget(spec);
  request.nonblocking = spec.setup.nonblocking_stream ? 1 : 0;
  request.graph = spec.setup.graph ? 1 : 0;
  request.threads = device.cores->threads();
  request.fuse = spec.setup.fuse ? 1 : 0;
  request.schedule = spec.setup.schedule;
  // compute-sanitizer would report a refusal to pin as an error.
  request.may_pin = kernel.plugin->worker.sanitizer.empty() ? 1 : 0;
  request.exact = kernel.plugin->worker.exact_tensors ? 1 : 0;
  request.garbage = spec.setup.poison;
  return request;
}

void add_instrumentation(const Instrumentation& wanted, protocol::Launch& request) {
  request.mutant = wanted.mutant;
  request.list_mutants = wanted.lists_mutants ? 1 : 0;
  request.trace_comparisons = wanted.traces_comparisons ? 1 : 0;
  if (!wanted.explained) return;
  const protocol::TensorPlace& place = request.tensors[request.inputs + wanted.explained->output];
  const Shape at = coordinates(place.dims, wanted.explained->index);
  const std::int64_t element =
      std::inner_product(at.begin(), at.end(), place.strides.begin(), std::int64_t{0});
  request.explained =
      static_cast<std::int64_t>(place.offset + (element + 1) * place.element_size - 1);
}

// What a graph is captured and first launched on. Every operand differs from the case's own, so
// whatever a replay keeps is wrong; and 1 and 2 are in every operator's domain. An input of a fixed
// dtype holds indices or lengths, which are kept so that they stay valid.
Case with_other_values(Case c) {
  for (std::size_t input = 0; input < c.inputs.size(); ++input) {
    Array& array = c.inputs[input];
    const Format& format = array.format();
    if (!format.is_float() && c.op->fixed_dtypes.contains(c.op->inputs[input])) continue;
    const Bits one = format.from_int64(1);
    const Bits two = format.from_int64(2);
    for (std::int64_t i = 0; i < array.size(); ++i) array.set(i, array[i] == one ? two : one);
  }
  return c;
}

}  // namespace

std::uint64_t step_budget(const CaseSpec& spec) {
  return 20'000'000 + 5'000 * spec.largest_tensor() +
         200 * static_cast<std::uint64_t>(spec.space.work);
}

double timeout_factor(const CaseSpec& spec, const Device& device) {
  // A block for each of 65,536 rows is a moment's work for a GPU, and many seconds' for the
  // simulator, where the step budget finds a hang sooner anyway. A CPU's function may be a loop.
  const bool slow =
      device.simulated() ? !spec.op->is_pointwise() : device.info.kind == DeviceKind::cpu;
  return slow && spec.largest_tensor() > 65535 ? 10 : 1;
}

void WorkerExecutor::start() {
  if (kernel_.plugin->obstacle) throw NoVerdict(*kernel_.plugin->obstacle);
  if (worker_) return;
  WorkerSpec spec = kernel_.plugin->worker;
  spec.device = device_.info.index;
  spec.architecture = std::max(spec.architecture, device_.architecture);
  worker_.emplace(spec, upload_, download_);
  ++starts_;
  has_launched_ = false;
  code_.clear();
  const auto reply = worker_->receive(start_limit(device_, timeout_.full()));
  if (const Fault* fault = std::get_if<Fault>(&reply)) {
    throw NoVerdict(Reason::load_failed,
                    "the plugin did not load a second time: " + fault->message);
  }
}

void WorkerExecutor::restart() {
  const std::lock_guard lock(using_worker_);
  if (worker_ && !kernel_.plugin->worker.sanitizer.empty()) {
    sanitizer_log_ = worker_->finish(start_limit(device_, timeout_.full()));
  }
  worker_.reset();
}

template <class Request>
Ending WorkerExecutor::exchange(const Request& request, double limit) {
  Ending ending;
  try {
    start();
    worker_->send(request);
    while (true) {
      auto reply = worker_->receive(limit);
      const auto* packet = std::get_if<wire::Packet>(&reply);
      if (packet == nullptr) {
        ending.death = std::get<Fault>(std::move(reply));
        return ending;
      }
      if (!packet->is<protocol::RuntimeFinding>()) {
        ending.done = packet->as<protocol::Done>();
        return ending;
      }
      ending.findings.push_back(packet->as<protocol::RuntimeFinding>());
    }
  } catch (const wire::Garbled&) {
    ending.death = make_fault(Cause::crash, "the launcher wrote over the worker's own state");
    return ending;
  } catch (const NoVerdict& error) {
    // Neither will answer a request to end.
    if (error.code == Reason::killed || error.code == Reason::out_of_time) worker_.reset();
    restart();
    throw;
  }
}

// A question in the middle of a run is retried with that run, whose results went with the worker.
// Under compute-sanitizer, so did the tool's word on the earlier cases.
template <class Work>
auto WorkerExecutor::with_retries(const Work& work) {
  const std::lock_guard lock(using_worker_);
  if (is_retrying_ || !kernel_.plugin->worker.sanitizer.empty()) return work();
  is_retrying_ = true;
  try {
    bool is_first = true;
    auto result = retry_if_killed([&] {
      if (!std::exchange(is_first, false)) ++retries_;
      return work();
    });
    is_retrying_ = false;
    return result;
  } catch (...) {
    is_retrying_ = false;
    throw;
  }
}

Ending WorkerExecutor::launch(const CaseSpec& spec, const DeviceBuffer& buffer,
                              bool zeroed_outputs) {
  const double limit =
      std::min(timeout_.limit() * timeout_factor(spec, device_), instrumentation().most_seconds);
  if (spec.setup.repeats == 1) {
    protocol::Launch request = launch_request(kernel_, device_, spec, buffer);
    add_instrumentation(instrumentation(), request);
    return exchange(request, limit);
  }

  const CaseSpec repeated = spec.on_device();
  const DeviceBuffer on_device(repeated, zeroed_outputs);
  const std::string need = fmt::format("a case with {} elements in a tensor needs {:.1f} GiB",
                                       grouped(repeated.largest_tensor()),
                                       static_cast<double>(on_device.bytes()) * 0x1p-30);
  protocol::Launch request = launch_request(kernel_, device_, repeated, on_device);
  is_sampled_ = device_.simulated() && on_device.bytes() > most_simulated_bytes;
  request.sampled = is_sampled_ ? 1 : 0;
  request.bytes = buffer.bytes();
  request.tilings = buffer.tilings(on_device);
  // The tilings leave out the padding that aligns each tensor.
  std::ranges::copy(upload_.view(buffer.bytes()), download_.view(buffer.bytes()).begin());
  try {
    return exchange(request, 10 * timeout_.limit());
  } catch (const NoVerdict& refusal) {
    if (refusal.code != Reason::out_of_memory) throw;
    throw NoVerdict(Reason::device_too_small,
                    need + " and its scratch, which the device does not have free");
  }
}

void WorkerExecutor::fetch(std::uint64_t repeat) {
  if (!exchange(protocol::Fetch{repeat}, timeout_.full()).went_wrong()) return;
  restart();
  throw NoVerdict(Reason::device_error, "the results of a repeated case could not be read back");
}

// The first layer is left for the caller to judge, unless a later one fails.
void WorkerExecutor::read_layers(const DeviceBuffer& buffer, const protocol::Sample& sample,
                                 const OutputCheck& passes, Execution& execution) {
  const auto read_origins = [&](Execution& layer) {
    OutputSample read{sample, {}};
    std::size_t offset = buffer.bytes();
    for (const Array& output : layer.outputs.value()) {
      const auto bytes =
          std::as_writable_bytes(std::span(read.origins.emplace_back(output.size())));
      offset += bytes.size();
      std::ranges::copy(download_.view(offset).last(bytes.size()), bytes.begin());
    }
    layer.sample = std::make_shared<OutputSample>(std::move(read));
  };
  read_origins(execution);
  for (std::uint64_t number = 1; passes && number < sample.layers; ++number) {
    fetch(number);
    Execution layer;
    layer.outputs =
        buffer.read(upload_.view(buffer.bytes()), download_.view(buffer.bytes()), layer.faults);
    read_origins(layer);
    if (passes(layer)) continue;
    execution.outputs = std::move(layer.outputs);
    execution.sample = std::move(layer.sample);
    break;
  }
}

// Most repeats hold the same bits as the one before, and need no second judgement.
void WorkerExecutor::read_repeats(const DeviceBuffer& buffer, std::int64_t repeats,
                                  const OutputCheck& passes, Execution& execution) {
  Arrays& outputs = execution.outputs.value();
  bool passed = passes(execution);
  while (passed && execution.faults.empty() && execution.repeat + 1 < repeats) {
    fetch(static_cast<std::uint64_t>(++execution.repeat));
    Arrays next =
        buffer.read(upload_.view(buffer.bytes()), download_.view(buffer.bytes()), execution.faults);
    if (next == outputs) continue;
    outputs = std::move(next);
    passed = passes(execution);
  }
}

void WorkerExecutor::take_trace(protocol::CaseTrace& trace, Execution& execution) {
  for (protocol::KernelCode& code : trace.new_kernels)
    code_.push_back(std::make_shared<protocol::KernelCode>(std::move(code)));
  for (auto& [kernel, reached, mutants] : trace.launched) {
    if (kernel < code_.size())
      execution.launched.push_back({code_[kernel], std::move(reached), std::move(mutants)});
  }
  execution.comparisons = std::move(trace.comparisons);
}

Execution WorkerExecutor::execute(const Case& c, bool zeroed_outputs, const OutputCheck& passes) {
  return with_retries([&] { return execute_once(c, zeroed_outputs, passes); });
}

Execution WorkerExecutor::execute_once(const Case& c, bool zeroed_outputs,
                                       const OutputCheck& passes) {
  // Whatever the launcher has kept on the device holds the work of only some blocks.
  if (std::exchange(is_sampled_, false)) restart();
  const auto spec = c.shared_spec();
  const DeviceBuffer buffer(*spec, zeroed_outputs);
  const std::span<std::byte> uploaded = upload_.view(buffer.bytes() * (c.setup.graph ? 2 : 1));
  const std::span<std::byte> before = uploaded.first(buffer.bytes());
  buffer.write(c, before);
  if (c.setup.graph) buffer.write(with_other_values(c), uploaded.last(buffer.bytes()));

  const Stopwatch clock;
  Ending ending = launch(*spec, buffer, zeroed_outputs);
  const std::string printed = ending.went_wrong() ? worker_->output() : "";
  if (ending.death || ending.done.sticky != 0) restart();

  Execution execution;
  execution.worker_ended = !worker_ || is_sampled_;
  take_trace(ending.done.trace, execution);
  execution.faults = faults_of(ending, kernel_.plugin->has_ptx);
  for (Fault& fault : execution.faults) fault.output = printed;
  if (has_cause(execution.faults, Cause::timeout)) {
    timeout_.hung();
  } else {
    timeout_.finished(clock.seconds());
  }
  if (ending.went_wrong() || kernel_.plugin->worker.exact_tensors) return execution;

  execution.outputs = buffer.read(before, download_.view(buffer.bytes()), execution.faults);
  execution.device_seconds = ending.done.seconds;
  // The first launch loads the code, and one on a non-blocking stream is held back on purpose.
  execution.fairly_timed = std::exchange(has_launched_, true) && !c.setup.nonblocking_stream &&
                           !c.setup.graph && !instrumentation().traces_comparisons &&
                           !device_.simulated();
  if (is_sampled_) {
    read_layers(buffer, ending.done.sample, passes, execution);
  } else if (c.setup.repeats > 1 && passes) {
    read_repeats(buffer, c.setup.repeats, passes, execution);
  }
  add_observations(ending.findings, execution);
  return execution;
}

template <class Request>
std::int64_t WorkerExecutor::ask(const Request& request, const char* function) {
  const std::lock_guard lock(using_worker_);
  const Ending ending = with_retries([&] { return exchange(request, timeout_.full()); });
  if (!ending.went_wrong()) return ending.done.answer;
  restart();
  throw NoVerdict(Reason::bad_declaration,
                  fmt::format("the function given to {} failed: {}", function,
                              ending.death ? ending.death->message.text() : ending.done.thrown));
}

bool WorkerExecutor::accepts(const CaseSpec& spec) {
  if (!kernel_.declarations.has_predicate) return true;
  const CaseSpec on_device = spec.on_device();
  protocol::Launch request = launch_request(kernel_, device_, on_device, DeviceBuffer(on_device));
  request.only_ask = 1;
  return ask(request, ".accepts()") != 0;
}

std::int64_t WorkerExecutor::ask_depth(std::int64_t terms) {
  return ask(protocol::AskDepth{kernel_.index, terms}, ".depth()");
}

std::shared_ptr<Executor> open_executor(const KernelEntry& kernel, const Device& device,
                                        AdaptiveTimeout& timeout) {
  if (kernel.executor) return kernel.executor;
  return std::make_shared<WorkerExecutor>(kernel, device, timeout);
}

ExecutorTraits traits_of(const KernelEntry& kernel, const Device& device) {
  return kernel.executor ? kernel.executor->traits() : WorkerExecutor::traits_on(device);
}

}  // namespace opsweep
