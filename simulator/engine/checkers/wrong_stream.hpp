// Finds work on two streams that touches the same bytes, with nothing to order it.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "simulator/engine/checkers/footprint.hpp"
#include "simulator/engine/checkers/stream_order.hpp"
#include "simulator/engine/machine/observer.hpp"

namespace opsweep::sim {

// Sees each piece of work as it runs, in submission order. Reports at most once in a case.
class StreamChecker final : public Observer {
 public:
  // The code around a launcher. Its earlier work wrote every region, and its later work uses them.
  struct Caller {
    uint64_t stream = 0;
    std::optional<Epoch> earlier_work{};  // until the host has waited for it
  };

  StreamChecker(const DeviceMemory& memory, FindingSink& sink) : memory_(memory), sink_(sink) {}

  void begin_case(Caller caller);
  // `joined` is what the caller's later work waits for.
  void end_case(const StreamClock& joined);

  // `may_be_raced` is false where all later work is known to wait for this.
  void start_work(const StreamPosition& position, bool may_be_raced);
  // False if the running work cannot race with anything, so its accesses need not be observed.
  bool is_watching() const { return watches_regions_ || tracker_.is_active(); }
  void on_access(const Access& access) override;
  // An access by a CUDA API call, such as cudaMemcpy.
  void on_api_call(std::string_view call, AccessKind kind, uint64_t address, uint64_t bytes);

  // Work that the host has waited for comes before all that it submits afterwards.
  void forget(const StreamClock& waited);
  void forget_all();

 private:
  struct Record {
    Footprints footprints;
    // The first access to a region, which is all that the caller's later work needs to know.
    std::optional<Finding> region_access;
  };

  bool is_in_region(uint64_t address) const;
  std::string name_of(const StreamPosition& position);
  Finding finding_at(const Access& access, unsigned lane) const;
  void note_region_access(Finding access);
  void report_conflict(Finding access, const Footprint& unordered);
  void report(const Finding& finding);

  const DeviceMemory& memory_;
  FindingSink& sink_;
  Caller caller_;
  bool has_reported_ = false;
  std::vector<uint64_t> numbered_streams_;
  std::map<Epoch, Record> records_;

  // About the work that is running.
  std::string stream_;
  Record* record_ = nullptr;
  FootprintTracker tracker_;
  bool races_caller_ = false;
  bool watches_regions_ = false;
};

}  // namespace opsweep::sim
