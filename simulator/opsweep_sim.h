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
  int uninitialised; /* what it holds so far is not for the kernel to use */
};

struct OpsweepSimLine {
  const char* file;
  int line;
};

/* Something that the simulator saw. The strings last until the callback returns.
 *
 * A fault has one of opsweep's causes as its kind: "out_of_bounds", "race", "timeout",
 * "launch_error" and so on. The other kinds are not faults:
 *   "unsimulated"    the message names the instruction, call or limit; there is no verdict
 *   "missing_ptx"    the plugin was built without the PTX of a source file; there is no verdict
 *   "wrong_target"   the kernel's PTX is for a later architecture than the device; no verdict
 *   "approximate"    the message is an instruction that hardware rounds in its own way
 *   "fused"          a multiply and an add ran fused, as ptxas would have them
 *   "input_written"  the first store to a read-only region
 *   "unaligned_tile" a swizzled tile starts off its pattern; "misaligned" if values are wrong
 *   "non_finite"     the answer to opsweep_sim_explain */
struct OpsweepSimFinding {
  const char* kind;
  const char* message; /* one sentence, with no full stop */
  const char* kernel;  /* demangled, without its parameter list; "" outside a kernel */
  const char* file;    /* the user's line, not a toolkit header's; "" where unknown */
  int line;
  /* If a fault involves two lines, the one that the message names second; otherwise "". */
  const char* other_file;
  int other_line;
  /* The user's lines that led to `file` and `line` by calls, inlined or not, innermost first. */
  const struct OpsweepSimLine* callers;
  size_t caller_count;
  /* The inlined calls that led to the other line. */
  const struct OpsweepSimLine* other_callers;
  size_t other_caller_count;
  /* It can make values wrong in the same way under every schedule. */
  int spoils_values;
};

typedef void (*OpsweepSimFindingSink)(const struct OpsweepSimFinding* finding, void* context);

/* A __global__ function, with what it calls. It lasts until the callback returns. */
struct OpsweepSimKernel {
  const void* id;   /* in `on_kernel`, the same for the same lines until the device is configured */
  const char* name; /* as in a finding */
  const struct OpsweepSimLine* lines; /* the user's lines that have instructions, sorted */
  size_t line_count;
  const unsigned char* reached; /* for each line, 1 if the case ran it; null outside a case */
};

typedef void (*OpsweepSimKernelSink)(const struct OpsweepSimKernel* kernel, void* context);

/* A fault that can be planted in a kernel. The strings last until the callback returns. */
struct OpsweepSimMutant {
  uint64_t id; /* never 0; the same for the same change to the same source, in any kernel */
  struct OpsweepSimLine source;
  const char* change; /* "< became <=" */
  int reached;        /* whether the case ran an instruction that it changes */
};

typedef void (*OpsweepSimMutantSink)(const struct OpsweepSimMutant* mutant, void* context);

/* The first run, in a launch, of a comparison whose operands depend on no thread's index and no
 * tensor's values. A minimum, a maximum and each entry of a jump table count as comparisons. */
struct OpsweepSimComparison {
  uint64_t site; /* identifies the instruction, in any process that has the same PTX */
  uint64_t left; /* the operands' bits */
  uint64_t right;
  int bytes; /* 4 or 8 */
  int is_float;
  int is_equality; /* == or != */
};

struct OpsweepSimCase {
  /* 0 runs blocks, warps and lanes in order. Any other number seeds a schedule, whose kind is its
   * remainder by 4: 1 reverses, 2 starves, 3 and 0 are random. */
  uint64_t schedule;
  uint64_t step_budget; /* warp instructions that a launch may execute while no block finishes */
  int fuse;             /* fuse mul and add where ptxas would */
  int garbage;          /* 0 to 2: the value that uninitialised shadow state starts with */
  void* stream;         /* the cudaStream_t that the launcher is given */
  const struct OpsweepSimRegion* regions;
  size_t region_count;
  /* Called at once, because a launcher may answer a CUDA error by exiting. */
  OpsweepSimFindingSink on_finding;
  void* context;
  unsigned threads;  /* host threads that one launch may use; 0 means 1. No result depends on it */
  int keep_findings; /* for opsweep_sim_take_findings, in place of `on_finding` */
  uint64_t mutant;   /* the id of one to plant in every kernel that has it, or 0 */
  int trace_non_finite; /* for opsweep_sim_explain; it makes launches many times slower */
};

/* Either function may be null. The first is called as a case ends, for each kernel it launched,
 * and without the device's lock. */
struct OpsweepSimObserver {
  OpsweepSimKernelSink on_kernel;
  void (*on_comparison)(const struct OpsweepSimComparison* comparison, void* context);
  void* context;
};

/* Bytes of sparse memory that hold what they would if every block had run. */
struct OpsweepSimPiece {
  size_t offset;
  size_t bytes;
  const void* data;
  /* The line that stored them. Its number is below 256, and is 0, with empty strings, for none. */
  unsigned site;
  const char* kernel;
  const char* file;
  int line;
  const char* remark; /* if not "", that line never stored them, and this says how that is known */
};

typedef void (*OpsweepSimPieceSink)(const struct OpsweepSimPiece* piece, void* context);

struct OpsweepSimDevice {
  int architecture; /* 80, 89 or 90; 0 means 80 */
  /* The program that counts a kernel's registers; without a slash, it is looked up in PATH. If it
   * is null, every kernel is taken to have 32. */
  const char* ptxas;
  const char* cache_folder;         /* where the counts are kept for other processes, or null */
  void (*on_ptxas)(int is_running); /* called before and after each run of it, unless null */
};

/* Chooses the device, and copies its argument. Call it between cases, and before the kernels that
 * it is meant for first run. Returns 0, or 1 for an architecture that the simulator does not have.
 *
 * With no call, or after one with null, the device is an sm_80 that counts no registers and runs
 * PTX of any target. */
int opsweep_sim_configure(const struct OpsweepSimDevice* device);

/* Hands over a plugin's PTX, before the plugin is loaded: one module after another, in link order.
 * The text must outlive the process's last launch. A module may end in notes, each a PTX comment of
 * the form "opsweep KEY: VALUE" on a line of its own:
 *   ptxas       the options that it is compiled with, which may change its register counts
 *   file        a word that identifies it
 *   variant of  such a word: this is the same source for a later target, and is run in place of
 *               that module where the device can
 *   compiler    "triton" if Triton made it, and so laid out its shared memory
 *   parameters of NAME  the names of that kernel's parameters, between spaces. NAME has no
 *               namespace and no template arguments */
void opsweep_sim_add_ptx(const char* text, size_t size);

/* Bracket one call of a launcher, and run all queued work. `begin` copies its argument.
 *
 * They stand for the launcher's caller, whose earlier work on `stream` wrote every region and whose
 * later work there uses them all. Where `stream` is a blocking one, that work counts as on the
 * legacy stream too. Synchronise after `end`: doing so before it would order everything. */
void opsweep_sim_begin(const struct OpsweepSimCase* settings);
void opsweep_sim_end(void);

/* Hands over the findings that have been kept. `sink` is called without the device's lock, so it
 * may wait for a thread that needs the device, as a Python function does for the interpreter. */
void opsweep_sim_take_findings(OpsweepSimFindingSink sink, void* context);

/* How many kernel launches the device has accepted so far. */
uint64_t opsweep_sim_count_launches(void);

/* Makes an "unsimulated" finding, for something that the caller cannot run on the simulator. */
void opsweep_sim_refuse(const char* what);

/* Runs all queued work. If some of it failed, this returns the error's text and clears the error.
 * Unlike cudaDeviceReset, it frees nothing. Otherwise it returns null. */
const char* opsweep_sim_finish(void);

/* Call it between cases. It copies its argument, which holds for every later case. */
void opsweep_sim_observe(const struct OpsweepSimObserver* observer);

/* Calls `sink` for each kernel that is registered and has readable PTX, launched or not. */
void opsweep_sim_list_kernels(OpsweepSimKernelSink sink, void* context);

/* Call it from an OpsweepSimKernelSink, with that kernel's id, in a case with no mutant. */
void opsweep_sim_list_mutants(const void* kernel, OpsweepSimMutantSink sink, void* context);

/* Call it in a case that has `trace_non_finite`. If the case ends with a NaN or an infinity whose
 * last byte is at this address, a "non_finite" finding names the first instruction that made one on
 * the way there. */
void opsweep_sim_explain(const void* address);

/* Sets the name that findings use for an allocation. `name` is copied. */
void opsweep_sim_name_allocation(const void* base, const char* name);

/* Memory for a tensor library, such as PyTorch, which allocates as it goes and so has no regions.
 * Findings call such a tensor by the kernel parameter that points into it. The first returns null,
 * with a finding, if there is no room. Both work while the device has an error. */
void* opsweep_sim_allocate_tensor(size_t bytes);
void opsweep_sim_free_tensor(void* base);

/* `label` is copied, and findings give it beside the parameter's name. Null leaves it as it is. */
void opsweep_sim_describe_tensor(const void* base, size_t element_size, const char* label);

/* The bytes that tensors take up, and the most that they have since the peak was last reset. */
size_t opsweep_sim_tensor_bytes(void);
size_t opsweep_sim_peak_tensor_bytes(int reset);

/* Where the host keeps some device memory. A byte counts as initialised if its shadow equals it. */
struct OpsweepSimMapping {
  void* data;      /* null if the range is not within one allocation */
  void* shadow;    /* null if every byte counts as initialised */
  int has_garbage; /* a kernel has stored a value here that it made from uninitialised memory */
};

/* Call opsweep_sim_finish first, or queued work may yet change the memory. */
struct OpsweepSimMapping opsweep_sim_map(const void* address, size_t bytes);

/* Says that the host has written these bytes through a mapping, so no kernel made their values. */
void opsweep_sim_note_write(const void* address, size_t bytes);

/* Says that the host computed with the garbage in the tensor `from`, and put the result in the
 * tensor `to`. If `to` is null, the result left the device, which is an "uninitialized_read". */
void opsweep_sim_pass_garbage(const void* from, const void* to);

/* Sparse memory costs the host only what is stored in it. While there is any, all new device memory
 * is sparse, launches run only chosen blocks, and races, streams and uninitialised reads are not
 * checked. cudaFree releases it. Returns null for a size that is too large even so. */
void* opsweep_sim_allocate_sparse(size_t bytes);

/* Fills a sparse allocation with `runs` runs from the host, each of them `repeats` times in turn.
 */
void opsweep_sim_repeat(void* base, const void* host, size_t run_bytes, size_t runs,
                        size_t repeats);

/* After a case, these give a sample of a sparse allocation, and how many blocks there were. The
 * sample has all that is known of the kernels' stores, and the ends of what is known of the rest.
 */
void opsweep_sim_read_known(const void* base, OpsweepSimPieceSink sink, void* context);
void opsweep_sim_count_blocks(uint64_t* launched, uint64_t* run);

/* Whether OPSWEEP_SIM_POSE makes it refuse code that the GPU and driver it names would refuse. */
int opsweep_sim_judges_code(void);

/* Whether OPSWEEP_SIM_POSE gives it a GPU's cost of creating a context. */
int opsweep_sim_poses_context(void);

#ifdef __cplusplus
}
#endif

#endif /* OPSWEEP_SIM_H */
