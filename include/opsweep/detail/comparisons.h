/* The functions that GCC's -fsanitize-coverage=trace-cmp calls at each comparison in host code.
 * opsweep puts this header into the plugins that it builds, to learn which sizes a launcher treats
 * specially. Each function calls a hook, which does nothing until a worker replaces it.
 *
 * Nothing here may compare anything, or it would call itself. */
#ifndef OPSWEEP_DETAIL_COMPARISONS_H
#define OPSWEEP_DETAIL_COMPARISONS_H

/* It includes nothing, since it comes before a file's own feature macros. */
typedef __UINT64_TYPE__ OpsweepWord;

struct OpsweepComparisonHooks {
  void (*integers)(const void* site, OpsweepWord left, OpsweepWord right, int bytes);
  void (*floats)(const void* site, double left, double right);
  /* `cases` holds their count, the value's width in bits, and then each case. */
  void (*choice)(const void* site, OpsweepWord value, const OpsweepWord* cases);
};

#if defined(OPSWEEP_TRACE_COMPARISONS) && !defined(__CUDA_ARCH__)
#pragma GCC system_header

#define OPSWEEP_HOOK __attribute__((weak, visibility("hidden"), nothrow)) void
#define OPSWEEP_INTEGER_HOOK(name, type, bytes)                                         \
  OPSWEEP_HOOK name(type left, type right) {                                            \
    opsweep_comparison_hooks.integers(__builtin_return_address(0), left, right, bytes); \
  }

/* NOLINTBEGIN(bugprone-reserved-identifier, misc-definitions-in-headers): GCC chose these names. */
extern "C" {

OPSWEEP_HOOK opsweep_ignore_integers(const void*, OpsweepWord, OpsweepWord, int) {}
OPSWEEP_HOOK opsweep_ignore_floats(const void*, double, double) {}
OPSWEEP_HOOK opsweep_ignore_choice(const void*, OpsweepWord, const OpsweepWord*) {}

__attribute__((weak, visibility("default"))) OpsweepComparisonHooks opsweep_comparison_hooks = {
    opsweep_ignore_integers, opsweep_ignore_floats, opsweep_ignore_choice};

/* A byte is a bool or a character, and never a size. */
OPSWEEP_HOOK __sanitizer_cov_trace_cmp1(unsigned char, unsigned char) {}
OPSWEEP_HOOK __sanitizer_cov_trace_const_cmp1(unsigned char, unsigned char) {}
OPSWEEP_INTEGER_HOOK(__sanitizer_cov_trace_cmp2, __UINT16_TYPE__, 4)
OPSWEEP_INTEGER_HOOK(__sanitizer_cov_trace_const_cmp2, __UINT16_TYPE__, 4)
OPSWEEP_INTEGER_HOOK(__sanitizer_cov_trace_cmp4, __UINT32_TYPE__, 4)
OPSWEEP_INTEGER_HOOK(__sanitizer_cov_trace_const_cmp4, __UINT32_TYPE__, 4)
OPSWEEP_INTEGER_HOOK(__sanitizer_cov_trace_cmp8, OpsweepWord, 8)
OPSWEEP_INTEGER_HOOK(__sanitizer_cov_trace_const_cmp8, OpsweepWord, 8)

OPSWEEP_HOOK __sanitizer_cov_trace_cmpf(float left, float right) {
  opsweep_comparison_hooks.floats(__builtin_return_address(0), left, right);
}
OPSWEEP_HOOK __sanitizer_cov_trace_cmpd(double left, double right) {
  opsweep_comparison_hooks.floats(__builtin_return_address(0), left, right);
}
OPSWEEP_HOOK __sanitizer_cov_trace_switch(OpsweepWord value, void* cases) {
  opsweep_comparison_hooks.choice(__builtin_return_address(0), value,
                                  static_cast<const OpsweepWord*>(cases));
}
}
/* NOLINTEND(bugprone-reserved-identifier, misc-definitions-in-headers) */

#undef OPSWEEP_INTEGER_HOOK
#undef OPSWEEP_HOOK
#endif

#endif /* OPSWEEP_DETAIL_COMPARISONS_H */
