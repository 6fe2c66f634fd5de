#include "harness/worker/references.hpp"

#include <dlfcn.h>
#include <fcntl.h>

#include <map>

#include "harness/worker/channel.hpp"
#include "reference/user/number/evaluate.hpp"

namespace opsweep::worker {
namespace {

Descriptor copy_of(int descriptor) { return Descriptor(fcntl(descriptor, F_DUPFD_CLOEXEC, 10)); }

Accuracy accuracy_of(const protocol::AskReference& request) {
  Accuracy accuracy;
  accuracy.ulps = request.ulps;
  if (request.accumulator >= 0) accuracy.accumulator = static_cast<DType>(request.accumulator);
  if (request.multiplier >= 0) accuracy.multiplier = multipliers[request.multiplier];
  accuracy.either_step = request.either_step != 0;
  accuracy.flushes_subnormals = request.flushes != 0;
  accuracy.fast_math = request.fast_math != 0;
  accuracy.rounded_logsumexp = request.rounded_logsumexp != 0;
  accuracy.sums = static_cast<SumModel>(request.sums);
  if (request.has_depth == 0) return accuracy;
  accuracy.depth = [known = std::map<std::int64_t, std::int64_t>()](std::int64_t terms) mutable {
    if (!known.contains(terms)) {
      send(protocol::AskDepth{0, terms});
      known[terms] = receive().as<protocol::Done>().answer;
    }
    return known[terms];
  };
  return accuracy;
}

}  // namespace

References::References(void* library)
    : upload_(copy_of(protocol::upload_fd), false),
      download_(copy_of(protocol::download_fd), true) {
  void* const symbol = library != nullptr ? dlsym(library, "opsweep_operators") : nullptr;
  if (symbol == nullptr) return;
  const OpsweepOperators& all = *reinterpret_cast<const OpsweepOperators* (*)()>(symbol)();
  if (all.abi_version != OPSWEEP_OPERATOR_ABI_VERSION) {
    throw protocol::Refusal{Reason::load_failed, "it has operator interface " +
                                                     std::to_string(all.abi_version) +
                                                     ", which needs a newer opsweep"};
  }
  operators_ = {all.operators, all.count};
}

protocol::Operators References::list() const {
  protocol::Operators texts;
  for (const OpsweepOperator& op : operators_)
    texts.all.push_back({op.signature, op.source, op.parameters});
  return texts;
}

protocol::Done References::serve(const protocol::AskReference& request) {
  if (request.op >= operators_.size())
    throw protocol::Refusal{Reason::load_failed, "the plugin has changed"};
  const std::byte* const base = upload_.view(request.bytes).data();
  std::vector<const std::byte*> memory(request.nest.inputs + 1);
  for (std::size_t i = 0; i < request.offsets.size(); ++i) memory[i] = base + request.offsets[i];
  const auto hand_over = [&](std::span<const reference::Outcome> outcomes) {
    if (outcomes.empty()) return;
    std::memcpy(download_.view(outcomes.size_bytes()).data(), outcomes.data(),
                outcomes.size_bytes());
    send(protocol::Outcomes{outcomes.size()});
    receive();
  };
  protocol::Done done;
  done.thrown = reference::evaluate(operators_[request.op], request.nest, memory,
                                    accuracy_of(request), hand_over);
  return done;
}

}  // namespace opsweep::worker
