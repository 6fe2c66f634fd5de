// A kernel and the functions that it calls, decoded into the form that warps execute.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "simulator/engine/machine/architecture.hpp"
#include "simulator/engine/machine/finding.hpp"
#include "simulator/engine/machine/memory.hpp"
#include "simulator/engine/machine/memory_form.hpp"

namespace opsweep::sim {

using LaneMask = uint32_t;
inline constexpr LaneMask all_lanes = ~LaneMask{0};

// A byte offset into a warp's register file. A "row" holds one register for all 32 lanes: uint64_t
// for a 64-bit ("wide") value, otherwise uint32_t, whose bits above the value's width are junk. A
// predicate is one LaneMask. Constants have slots too, so every operand is read the same way.
using Slot = uint32_t;
inline constexpr Slot wide_row_bytes = warp_size * 8;
inline constexpr Slot narrow_row_bytes = wide_row_bytes / 2;
inline constexpr Slot true_slot = 0;

// Local memory is in the register file, in rows that hold 8 bytes of each lane. Lanes mostly use
// the same offset, and then an access is as cheap as a move between registers.
constexpr Slot local_row(uint64_t offset) { return wide_row_bytes * (1 + offset / 8); }

class Warp;
struct Instruction;

// Executes an instruction for some lanes, of which there is at least one.
using Handler = void (*)(Warp&, const Instruction&, LaneMask);

enum class Flow : uint8_t {
  next,            // runs the handler
  branch,          // to `immediate`; see BranchSlot
  jump,            // to each lane's own target in slots[0]
  exit,            //
  warp_sync,       // see CollectiveSlot; `immediate` tells one kind from another
  barrier,         // see BarrierSlot; `immediate` is 1 where all must use this one instruction
  barrier_arrive,  // likewise, without waiting
  yield,           // the schedule may end the turn here, or with `immediate` 1 split the warp
  suspend,         // until Block::wake; the lanes then go `immediate` instructions back
  converge,        // lanes that fell behind catch up
};

// The condition is a predicate. The others are positions in the Program's tables, plus 1; or 0.
enum BranchSlot : uint8_t { branch_condition, branch_select, branch_live_registers };

// When all members have arrived, the handler, if any, finds their values in Warp::exchange().
enum CollectiveSlot : uint8_t {
  collective_result,
  collective_members,
  collective_value,
  collective_lane,
  collective_clamp,
  collective_flag
};

// On release the handler, if any, finds the count of true votes in Warp::barrier_votes().
enum BarrierSlot : uint8_t { barrier_result, barrier_number, barrier_threads, barrier_vote };

// A PTX statement becomes one or a few of these.
struct Instruction {
  Handler run = nullptr;
  Handler inner = nullptr;  // for a handler that wraps another
  uint64_t immediate = 0;
  std::array<Slot, 6> slots{};  // usually the result, then the sources
  Slot guard = true_slot;
  LaneMask guard_flip = 0;
  uint32_t straight_line = 0;  // how many instructions from this one on have Flow::next
  Flow flow = Flow::next;
  bool has_effect = false;  // it changes more than registers, so is not rerun on the shadow
  MemoryForm memory;
};

// Functions have one frame each, so a thread's call stack is the chain of their return addresses.
struct Frame {
  std::string_view function;
  Slot return_address = 0;
  std::vector<uint32_t> addresses = {};  // where each statement's code starts
};

struct Origin {
  SourceLine source;
  uint32_t frame = 0;
  // If not 0, it computes one side of a selp, and counts as run only once that side is chosen.
  uint32_t select_side = 0;
};

// A comparison of values that every thread shares. See Observer::on_comparison.
struct ComparisonSite {
  Type type;
  bool is_equality;
};

// An operand of a TracedStatement. An untyped one may hold floats of any type.
struct TracedOperand {
  Slot slot;
  Type type;
  bool is_literal = false;
};

// How values pass through one statement. See Observer::on_statement. Matrix products and bulk
// copies have events of their own.
struct TracedStatement {
  enum class Kind : uint8_t {
    compute,  // floats from floats
    select,   // a selp, whose condition is `condition`
    move,     // bits from bits
    shuffle,  // from another lane's first source
    load,
    store,
  };

  Kind kind;
  std::string opcode;
  std::vector<TracedOperand> sources = {};  // but no address
  std::vector<TracedOperand> results = {};
  Slot condition = true_slot;
  bool in_math_library = false;
  uint8_t element_bytes = 4;  // that each register gives or takes, in an access or a mov of parts
  bool transposes = false;    // an 8 by 8 matrix, across the warp
};

// A finding that is known at decode time, and is reported when a thread reaches the instruction.
struct Diagnostic {
  FindingKind kind;
  std::string message;
};

struct Constant {
  Slot slot;
  uint64_t value;
  bool wide;
};

// Bytes of a register file.
struct RegisterRange {
  Slot slot;
  uint32_t bytes;
};

// A branch whose sides do nothing but compute `results`, and meet at `join`.
struct SelectBranch {
  uint32_t join;
  std::vector<RegisterRange> results;
};

struct Parameter {
  uint64_t offset;
  uint64_t bytes;
};

struct Program {
  std::string name;  // demangled, without its parameter list
  // Callees come before their callers, so running the lowest address first reconverges a call.
  std::vector<Instruction> code;
  std::vector<Origin> origins;  // one for each instruction
  std::vector<Frame> frames;    // the kernel's is last
  uint32_t entry = 0;
  // Sets the registers that hold one value throughout a launch. It runs once in each register file.
  std::vector<Instruction> preamble;
  std::vector<Diagnostic> diagnostics;
  // For instructions with more operands than slots. Their `immediate` is a position here.
  std::vector<std::vector<Slot>> operand_lists;
  std::vector<SelectBranch> selects;
  uint32_t select_sides = 0;                // the greatest Origin::select_side
  std::vector<ComparisonSite> comparisons;  // only if it was linked to trace them
  std::vector<TracedStatement> traced;      // likewise
  // For each of the kernel's loops, the registers that may hold a needed value as it repeats.
  std::vector<std::vector<RegisterRange>> live_registers;

  uint32_t register_bytes = 0;
  std::vector<Constant> constants;
  Span local;
  // Registers and local variables that a thread may read before it writes them.
  std::vector<RegisterRange> unset_registers;
  std::vector<RegisterRange> local_variables;
  bool has_barriers = false;
  bool has_yields = false;
  bool has_loops = false;
  bool has_fences = false;    // or accesses that release
  bool has_pretests = false;  // see LoadUse
  bool has_volatile_loads = false;
  bool has_async_copies = false;
  bool has_pipelines = false;     // mbarriers, bulk copies, wgmma, setmaxnreg or cluster addresses
  bool has_async_writes = false;  // by a bulk copy or st.async
  bool sets_registers = false;
  SourceLine first_mbarrier_init{};
  // Its blocks may see in what order they run: by atomics or fences in global memory, or by printf.
  bool has_ordered_blocks = false;

  std::vector<Span> shared_variables;
  uint64_t static_shared_bytes = 0;    // as ptxas packs the variables
  uint64_t dynamic_shared_offset = 0;  // past all of them

  std::vector<Parameter> parameters;
  uint64_t parameter_bytes = 0;
  uint64_t max_threads = 0;              // or 0
  std::vector<uint64_t> required_block;  // or empty
  ClusterDirectives cluster;
};

}  // namespace opsweep::sim
