// NUMA nodes, and copies between each of them and a device.
#pragma once

#include "harness/doctor/devices.hpp"

namespace opsweep::doctor {

struct Node {
  int number = 0;
  std::optional<std::uint64_t> total_bytes, free_bytes;  // nothing where sysfs does not say
};

// From sysfs under `root`, in order. None where it has no such folder.
std::vector<Node> read_nodes(const Path& root);

// -1 where the system does not say.
int node_of_device(const Path& root, const std::string& bus_address);

// `from` names the memory, as "node 0".
Check judge_round_trip(const protocol::RoundTrip& trip, std::uint64_t bytes,
                       const std::string& from, const std::string& device);

Checks check_numa(const std::vector<Gpu>& gpus, const Path& root = "/");

}  // namespace opsweep::doctor
