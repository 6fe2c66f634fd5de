#include "harness/run/runner.hpp"

#include <fmt/core.h>

#include "harness/run/image.hpp"

namespace opsweep {
namespace {

protocol::Launch launch_request(const KernelEntry& kernel, const Outline& outline,
                                const Image& image) {
  protocol::Launch request;
  request.kernel = kernel.index;
  request.tensors = image.places();
  request.inputs = static_cast<int>(outline.inputs.size());
  request.bytes = image.bytes();
  // Steps with no block finishing: room for one thread to do the whole case by a slow formula.
  request.step_budget = 20'000'000 + 5'000 * outline.largest_tensor();
  request.nonblocking = outline.setup.nonblocking_stream ? 1 : 0;
  request.fuse = outline.setup.fuse ? 1 : 0;
  request.schedule = outline.setup.schedule;
  request.garbage = outline.setup.poison;
  return request;
}

}  // namespace

void Runner::start() {
  if (kernel_.plugin->obstacle) throw NoVerdict(*kernel_.plugin->obstacle);
  if (worker_) return;
  worker_.emplace(kernel_.plugin->worker, upload_, download_);
  const auto reply = worker_->receive(start_limit(device_, patience_.timeout()));
  if (const Fault* fault = std::get_if<Fault>(&reply)) {
    throw NoVerdict("load_failed", "the plugin did not load a second time: " + fault->message);
  }
}

void Runner::restart() {
  if (worker_ && !kernel_.plugin->worker.sanitizer.empty()) {
    sanitizer_log_ = worker_->finish(start_limit(device_, patience_.timeout()));
  }
  worker_.reset();
}

template <class Request>
Ending Runner::exchange(const Request& request, double limit) {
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
      if (!packet->is<protocol::Sighting>()) {
        ending.done = packet->as<protocol::Done>();
        return ending;
      }
      ending.sightings.push_back(packet->as<protocol::Sighting>());
    }
  } catch (const wire::Garbled&) {
    ending.death = make_fault(Cause::crash, "the launcher wrote over the worker's own state");
    return ending;
  } catch (const NoVerdict&) {
    restart();
    throw;
  }
}

Execution Runner::run(const Case& c, bool zeroed_outputs) {
  const Outline outline = c.outline();
  const Image image(outline, zeroed_outputs);
  const std::span<std::byte> before = upload_.view(image.bytes());
  image.write(c, before);

  const Stopwatch clock;
  const Ending ending = exchange(launch_request(kernel_, outline, image), patience_.limit());
  const std::string printed = ending.went_wrong() ? worker_->output() : "";
  if (ending.death || ending.done.sticky != 0) restart();

  Execution execution;
  execution.worker_ended = !worker_;
  try {
    execution.faults = faults_of(ending);
  } catch (const NoVerdict& obstacle) {
    if (obstacle.code != "unsimulated" || kernel_.plugin->has_ptx) throw;
    throw NoVerdict(obstacle.code,
                    "the plugin carries no PTX for the simulator; give --impl its "
                    ".cu file, or see docs/kernels.md on building plugins");
  }
  for (Fault& fault : execution.faults) fault.output = printed;
  if (has_cause(execution.faults, Cause::timeout)) {
    patience_.hung();
  } else {
    patience_.finished(clock.seconds());
  }
  if (ending.went_wrong()) return execution;

  execution.outputs = image.read(before, download_.view(image.bytes()), execution.faults);
  for (const protocol::Sighting& sighting : ending.sightings) {
    if (sighting.kind == "fused") execution.fused = true;
    if (sighting.kind == "approximate") execution.approximate.insert(sighting.message);
    for (Fault& fault : execution.faults) {
      if (sighting.kind == "input_written" && fault.cause == Cause::input_modified) {
        fault.source = source_of(sighting);
      }
    }
  }
  return execution;
}

template <class Request>
std::int64_t Runner::ask(const Request& request, const char* function) {
  const Ending ending = exchange(request, patience_.timeout());
  if (!ending.went_wrong()) return ending.done.answer;
  restart();
  throw NoVerdict("bad_declaration",
                  fmt::format("the function given to {} failed: {}", function,
                              ending.death ? ending.death->message : ending.done.thrown));
}

bool Runner::accepts(const Outline& outline) {
  if (!kernel_.declarations.has_predicate) return true;
  protocol::Launch request = launch_request(kernel_, outline, Image(outline));
  request.only_ask = 1;
  return ask(request, ".accepts()") != 0;
}

std::int64_t Runner::depth(std::int64_t terms) {
  if (const auto known = depths_.find(terms); known != depths_.end()) return known->second;
  const std::int64_t chain = ask(protocol::AskDepth{kernel_.index, terms}, ".depth()");
  // No order of n terms has a longer chain than n, so a declaration can only tighten the bound.
  return depths_[terms] = std::clamp<std::int64_t>(chain, 0, terms);
}

}  // namespace opsweep
