// Which SIMD target, AVX2 or AVX-512, a case is generated and judged with.
#pragma once

#include <cstdint>

namespace opsweep {

// While it lives, this thread uses the target that suits an array of so many elements. AVX-512
// slows the code around it, which costs a small case more than it gains.
class SimdTargetScope {
 public:
  explicit SimdTargetScope(std::int64_t elements);
  SimdTargetScope(const SimdTargetScope&) = delete;
  SimdTargetScope& operator=(const SimdTargetScope&) = delete;
  ~SimdTargetScope();

  // The least for which AVX-512 is used, where the processor has it. Tests change it.
  static inline std::int64_t avx512_from = 1 << 14;

 private:
  bool before_;
};

bool uses_avx512();

}  // namespace opsweep
