#include "harness/doctor/numa.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <fstream>

#include "core/text.hpp"
#include "harness/doctor/system_probe.hpp"

namespace opsweep::doctor {
namespace {

constexpr std::uint64_t trip_bytes = 16 << 20;

// Binding to a node with less could wake the kernel's out-of-memory killer.
constexpr std::uint64_t least_free_bytes = 4 * trip_bytes;

// Its lines are like "Node 0 MemFree:  1024 kB".
std::optional<std::uint64_t> read_bytes(const Path& meminfo, std::string_view key) {
  std::ifstream file(meminfo);
  for (std::string word; file >> word;) {
    if (std::uint64_t kilobytes = 0; word == key && file >> kilobytes) return kilobytes << 10;
  }
  return {};
}

bool has_room(const Node& node) {
  return node.free_bytes.value_or(least_free_bytes) >= least_free_bytes;
}

Check describe(const Node& node) {
  if (!node.total_bytes || !node.free_bytes)
    return note("numa", fmt::format("node {} does not say how much memory it has", node.number));
  if (*node.total_bytes == 0)
    return note("numa", fmt::format("node {} has no memory", node.number));
  const std::string text = fmt::format("node {} has {:.2f} GiB free of {:.2f}", node.number,
                                       static_cast<double>(*node.free_bytes) * 0x1p-30,
                                       static_cast<double>(*node.total_bytes) * 0x1p-30);
  return has_room(node) ? ok("numa", text) : note("numa", text + ", too little to copy from");
}

void check_round_trips(const Gpu& gpu, const std::vector<Node>& nodes, Checks& checks) {
  std::string from = "the host";
  try {
    SystemProbe worker({gpu.runtime, "", gpu.device.info.index});
    const auto round_trip = [&](int node) {
      from = node < 0 ? "the host" : fmt::format("node {}", node);
      const auto trip = worker.ask<protocol::RoundTrip>(protocol::AskRoundTrip{node, trip_bytes});
      checks.push_back(judge_round_trip(trip, trip_bytes, from, gpu.name()));
      return trip.bind_error;
    };
    bool copied = false;
    for (const Node& node : nodes) {
      if (!has_room(node)) continue;
      const int error = round_trip(node.number);
      copied = copied || error == 0;
      if (error == EPERM || error == ENOSYS) break;  // as it would be for every node
    }
    if (!copied) round_trip(-1);
  } catch (const NoVerdict& error) {
    checks.push_back(problem(
        "numa", Blame::machine, error.code,
        fmt::format("a round trip from {} to {} failed: {}", from, gpu.name(), error.what()),
        error.code == Reason::out_of_memory
            ? "free some memory; nvidia-smi shows which processes hold the GPU's"
            : "see what dmesg says; `numactl --membind` keeps opsweep to the other nodes"));
  }
}

}  // namespace

std::vector<Node> read_nodes(const Path& root) {
  std::vector<Node> nodes;
  std::error_code ignored;
  for (const auto& entry :
       std::filesystem::directory_iterator(root / "sys/devices/system/node", ignored)) {
    const std::string name = entry.path().filename();
    const auto number = name.starts_with("node") ? parse_unsigned(name.substr(4)) : std::nullopt;
    if (!number || *number >= 4096) continue;
    const Path meminfo = entry.path() / "meminfo";
    nodes.push_back({static_cast<int>(*number), read_bytes(meminfo, "MemTotal:"),
                     read_bytes(meminfo, "MemFree:")});
  }
  std::ranges::sort(nodes, {}, &Node::number);
  return nodes;
}

int node_of_device(const Path& root, const std::string& bus_address) {
  int node = 0;
  return std::ifstream(root / "sys/bus/pci/devices" / bus_address / "numa_node") >> node ? node
                                                                                         : -1;
}

Check judge_round_trip(const protocol::RoundTrip& trip, std::uint64_t bytes,
                       const std::string& from, const std::string& device) {
  if (trip.bind_error != 0) {
    return note("numa", fmt::format("memory cannot be bound to {}, {} (mbind: {}); a sweep does "
                                    "not need that",
                                    from,
                                    trip.bind_error == EINVAL
                                        ? "which is outside this process's cpuset or has none"
                                        : "as is usual in a container",
                                    std::strerror(trip.bind_error)));
  }
  const std::string what = fmt::format("{} MiB from {} to {} and back", bytes >> 20, from, device);
  if (trip.wrong_words != 0) {
    return problem("numa", Blame::machine, Reason::device_error,
                   fmt::format("{} had {} changed", what,
                               counted(static_cast<std::int64_t>(trip.wrong_words), "word")),
                   "trust no result from this machine; test its memory, and see the IOMMU's "
                   "messages in dmesg and the errors in `nvidia-smi -q`");
  }
  return ok("numa", fmt::format("{} is intact, at {:.1f} GB/s{}", what,
                                2e-9 * static_cast<double>(bytes) / std::max(trip.seconds, 1e-9),
                                trip.pinned != 0 ? " pinned" : ""));
}

Checks check_numa(const std::vector<Gpu>& gpus, const Path& root) {
  const std::vector<Node> nodes = read_nodes(root);
  Checks checks;
  if (nodes.empty()) checks.push_back(note("numa", "the system lists no NUMA nodes"));
  for (const Node& node : nodes) checks.push_back(describe(node));
  for (const Gpu& gpu : gpus) {
    if (!gpu.device.simulated()) {
      const int node = node_of_device(root, gpu.bus_address);
      checks.push_back(ok("numa", fmt::format("{} is on node {}{}", gpu.name(), node,
                                              node < 0 ? ": none is known, which is common and "
                                                         "harmless"
                                                       : "")));
    }
    check_round_trips(gpu, nodes, checks);
  }
  return checks;
}

}  // namespace opsweep::doctor
