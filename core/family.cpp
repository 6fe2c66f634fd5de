#include "core/family.hpp"

#include <map>

#include "core/processor.hpp"

namespace opsweep {
namespace {

auto& known_variants(bool avx512) {
  static std::map<Bits (*)(Draw&), SimdSource> all[2];
  return all[avx512 ? 1 : 0];
}

}  // namespace

SimdVariants::SimdVariants(bool avx512,
                           std::initializer_list<std::pair<Bits (*)(Draw&), SimdSource>> variants) {
  known_variants(avx512).insert(variants.begin(), variants.end());
}

SimdSource simd_variant(Bits (*source)(Draw&)) {
  const auto& variants = known_variants(uses_avx512());
  const auto found = variants.find(source);
  return found != variants.end() ? found->second : nullptr;
}

}  // namespace opsweep
