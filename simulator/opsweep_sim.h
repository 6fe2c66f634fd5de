/* What the stand-in runtime offers beyond CUDA's own API. A worker finds these with dlsym. */
#ifndef OPSWEEP_SIM_H
#define OPSWEEP_SIM_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A tensor inside a device allocation. Once an allocation holds a region, kernels and the
 * launcher's copies may touch its regions only, and findings give addresses by region. */
struct OpsweepSimRegion {
  const char* name; /* "input a" */
  const void* base;
  size_t bytes; /* 0 for an empty tensor */
  size_t element_size;
  int read_only;
};

/* Something that the simulator saw. The strings last until the callback returns.
 *
 * A fault has one of opsweep's causes as its kind: "out_of_bounds", "misaligned", "timeout",
 * "launch_error" and so on. The other kinds are not faults:
 *   "unsimulated"    the message names the instruction, call or limit; there is no verdict
 *   "approximate"    the message is an instruction that hardware rounds in its own way
 *   "fused"          a multiply and an add ran fused, as ptxas would have them
 *   "input_written"  the first store to a read-only region */
struct OpsweepSimFinding {
  const char* kind;
  const char* message; /* one sentence, with no full stop */
  const char* kernel;  /* demangled, without its parameter list; "" outside a kernel */
  const char* file;    /* the user's line, not a toolkit header's; "" where unknown */
  int line;
};

struct OpsweepSimCase {
  uint64_t schedule;    /* 0 runs blocks and warps in order */
  uint64_t step_budget; /* warp instructions that one block may execute */
  int fuse;             /* fuse mul and add where ptxas would */
  const struct OpsweepSimRegion* regions;
  size_t region_count;
  /* Called at once, because a launcher may answer a CUDA error by exiting. */
  void (*on_finding)(const struct OpsweepSimFinding* finding, void* context);
  void* context;
};

/* Hands over a plugin's PTX, before the plugin is loaded: one module after another, in link order.
 * The text must outlive the process's last launch. */
void opsweep_sim_add_ptx(const char* text, size_t size);

/* Bracket one call of a launcher and the synchronisation after it. `begin` copies its argument. */
void opsweep_sim_begin(const struct OpsweepSimCase* settings);
void opsweep_sim_end(void);

#ifdef __cplusplus
}
#endif

#endif /* OPSWEEP_SIM_H */
