#include "core/family.hpp"

#include <map>

#include "core/processor.hpp"

namespace opsweep {
namespace {

auto& known_twins(bool avx512) {
  static std::map<Bits (*)(Draw&), VectorSource> all[2];
  return all[avx512 ? 1 : 0];
}

}  // namespace

VectorTwins::VectorTwins(bool avx512,
                         std::initializer_list<std::pair<Bits (*)(Draw&), VectorSource>> twins) {
  known_twins(avx512).insert(twins.begin(), twins.end());
}

VectorSource vector_twin(Bits (*source)(Draw&)) {
  const auto& twins = known_twins(uses_avx512());
  const auto found = twins.find(source);
  return found != twins.end() ? found->second : nullptr;
}

}  // namespace opsweep
