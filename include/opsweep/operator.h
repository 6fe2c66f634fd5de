/* The C interface between a plugin's own operators and opsweep's worker. <opsweep/operator.hpp>
 * implements it. The arithmetic is the worker's, so its bounds improve with no rebuild of a plugin.
 */
#ifndef OPSWEEP_OPERATOR_H
#define OPSWEEP_OPERATOR_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define OPSWEEP_OPERATOR_ABI_VERSION 1

struct OpsweepReal {
  double constant;
  uint64_t owner; /* 0 for a constant; else `state` is the worker's */
  uint64_t state[22];
};

/* These numbers never change. */
enum OpsweepOperation {
  opsweep_add = 0,
  opsweep_multiply = 1,
  opsweep_divide = 2,
  opsweep_negate = 3,
  opsweep_abs = 4,
  opsweep_min = 5,
  opsweep_fmin = 6,
  opsweep_less = 7,
  opsweep_less_equal = 8,
  opsweep_equal = 9,
  opsweep_where = 10,
  opsweep_floor = 11,
  opsweep_trunc = 12,
  opsweep_rint = 13,
  opsweep_round = 14,
  opsweep_sqrt = 15,
  opsweep_rsqrt = 16,
  opsweep_exp = 17,
  opsweep_expm1 = 18,
  opsweep_log = 19,
  opsweep_log1p = 20,
  opsweep_pow = 21,
  opsweep_sin = 22,
  opsweep_cos = 23,
  opsweep_tanh = 24,
  opsweep_erf = 25,
  opsweep_erfc = 26,
  opsweep_stored = 27,
  opsweep_anything = 28,
  /* These two take a type as b and c: its significant bits, and its largest exponent. */
  opsweep_stored_as = 29,
  opsweep_round_to = 30
};

/* What one call of a reference sees of a tensor. */
struct OpsweepSlice {
  const char* name;
  const int64_t* dims;
  int64_t rank;
  int64_t size;
  struct OpsweepReal* elements; /* of an output */
};

struct OpsweepEvaluation {
  const struct OpsweepSlice* slices; /* inputs first */
  const double* attributes;
  int32_t input_count;
  int32_t attribute_count;
  void* context;
  void (*read)(void* context, int32_t input, int64_t index, struct OpsweepReal* result);
  /* Operands that the operation does not have are null. The result may be an operand. */
  void (*apply)(void* context, int32_t operation, const struct OpsweepReal* a,
                const struct OpsweepReal* b, const struct OpsweepReal* c,
                struct OpsweepReal* result);
  /* NaN unless the number has no error. */
  double (*exact_value)(void* context, const struct OpsweepReal* x);
};

struct OpsweepOperator {
  const char* signature;
  const char* source; /* "file:line" */
  /* A letter for each parameter of the reference: r for a Real, n for an integer, i for an
   * Input, o for an Output and w for a Real&. A last w stands for a Real that it returns. */
  const char* parameters;
  void* self;
  /* Returns null, or the text of the exception that ended it. */
  const char* (*evaluate)(void* self, const struct OpsweepEvaluation* evaluation);
};

/* A plugin may export `const struct OpsweepOperators* opsweep_operators(void)`. */
struct OpsweepOperators {
  int32_t abi_version;
  const struct OpsweepOperator* operators;
  size_t count;
};

#ifdef __cplusplus
}
#endif

#endif /* OPSWEEP_OPERATOR_H */
