#include "core/family.hpp"

#include <map>

namespace opsweep {
namespace {

auto& twins() {
  static std::map<Bits (*)(Draw&), VectorSource> all;
  return all;
}

}  // namespace

VectorTwin::VectorTwin(Bits (*source)(Draw&), VectorSource twin) { twins()[source] = twin; }

VectorSource vector_twin(Bits (*source)(Draw&)) {
  const auto found = twins().find(source);
  return found != twins().end() ? found->second : nullptr;
}

}  // namespace opsweep
