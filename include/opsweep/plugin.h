/* The C interface between a plugin and opsweep's worker. <opsweep/kernel.hpp> implements it.
 * Nothing but these types crosses the boundary, so a plugin may come from any compiler. */
#ifndef OPSWEEP_PLUGIN_H
#define OPSWEEP_PLUGIN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define OPSWEEP_ABI_VERSION 1

struct OpsweepTensor {
  void* data;    /* device memory; null while a predicate runs */
  int32_t dtype; /* an opsweep::DType */
  int32_t rank;
  const int64_t* dims;
  const int64_t* strides; /* in elements */
};

struct OpsweepAttribute {
  const char* name;
  double value;
};

struct OpsweepCall {
  const struct OpsweepTensor* inputs;
  const struct OpsweepTensor* outputs;
  const struct OpsweepAttribute* attributes;
  int32_t input_count;
  int32_t output_count;
  int32_t attribute_count;
  void* stream;
  /* Device memory that lasts for the call, or null where there is none to be had. */
  void* (*scratch)(void* context, size_t bytes);
  void* context;
};

/* A declaration by name, so that adding one does not change this interface. */
struct OpsweepDeclaration {
  const char* name;
  const char* text;
  const double* numbers;
  size_t number_count;
};

/* Each function returns null, or the text of the exception that ended it. */
struct OpsweepKernel {
  const char* name;
  const char* op;
  const char* dtypes;
  const struct OpsweepDeclaration* declarations;
  size_t declaration_count;
  void* self;
  const char* (*launch)(void* self, const struct OpsweepCall* call);
  const char* (*accepts)(void* self, const struct OpsweepCall* call, int* answer);
  const char* (*depth)(void* self, int64_t terms, int64_t* answer);
};

/* A plugin exports `const struct OpsweepPlugin* opsweep_plugin(void)`. */
struct OpsweepPlugin {
  int32_t abi_version;
  const struct OpsweepKernel* kernels;
  size_t kernel_count;
};

#ifdef __cplusplus
}
#endif

#endif /* OPSWEEP_PLUGIN_H */
