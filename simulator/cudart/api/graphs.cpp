// Stream capture and graphs. A graph can be made only by capture.
#include <algorithm>

#include "simulator/cudart/api/handle_call.hpp"

using namespace opsweep::sim;

namespace {

// An API call about a graph or an executable graph, whose invalid handle is an invalid value.
template <auto table, class Handle, class Body>
cudaError_t graph_call(Handle handle, const Body& body) {
  return api_call([&](Device& device) {
    auto& known = device.graphs.*table;
    const auto found = known.find(handle);
    return found == known.end() ? cudaErrorInvalidValue : body(device, found->second);
  });
}

template <auto table, class Handle>
cudaError_t destroy_graph(Handle handle) {
  return api_call([&](Device& device) {
    return (device.graphs.*table).erase(handle) != 0 ? cudaSuccess : cudaErrorInvalidValue;
  });
}

cudaError_t capture_info(cudaStream_t stream, cudaStreamCaptureStatus* status,
                         unsigned long long* id = nullptr, bool wants_nodes = false) {
  return handle_call(stream, [&](Streams& streams, const Stream& found) {
    if (streams.capture_blocking(found) != nullptr) return cudaErrorStreamCaptureImplicit;
    if (!found.capture) return set_output(status, cudaStreamCaptureStatusNone);
    if (found.capture->state == Capture::State::invalidated)
      return set_output(status, cudaStreamCaptureStatusInvalidated);
    if (wants_nodes) throw Unsimulated("cudaStreamGetCaptureInfo for the graph or its nodes");
    set_output(id, found.capture->id);
    return set_output(status, cudaStreamCaptureStatusActive);
  });
}

cudaError_t refuse_graph(Device& device, const char* why) {
  device.engine.report({FindingKind::launch_error, why});
  return cudaErrorInvalidValue;
}

}  // namespace

extern "C" {

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  return handle_call(stream, [&](Streams& streams, Stream& found) {
    if (mode > cudaStreamCaptureModeRelaxed) return cudaErrorInvalidValue;
    return streams.begin_capture(found, mode);
  });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  set_output(graph, nullptr);
  return handle_call(stream, [&](Streams& streams, Stream& found) {
    auto captured = std::make_shared<Graph>();
    const cudaError_t error = streams.end_capture(found, *captured);
    if (error != cudaSuccess || graph == nullptr) return error;
    const LockedDevice device;
    *graph = reinterpret_cast<cudaGraph_t>(++device->graphs_made);
    device->graphs.captured.emplace(*graph, std::move(captured));
    return cudaSuccess;
  });
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return capture_info(stream, status);
}

#if CUDART_VERSION >= 13000
cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                     unsigned long long* id, cudaGraph_t* graph,
                                     const cudaGraphNode_t** nodes, const cudaGraphEdgeData** edges,
                                     size_t* count) {
  return capture_info(stream, status, id,
                      graph != nullptr || nodes != nullptr || edges != nullptr || count != nullptr);
}
OPSWEEP_PER_THREAD(cudaStreamGetCaptureInfo, _ptsz);
#else
cudaError_t cudaStreamGetCaptureInfo_v2(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                        unsigned long long* id, cudaGraph_t* graph,
                                        const cudaGraphNode_t** nodes, size_t* count) {
  return capture_info(stream, status, id, graph != nullptr || nodes != nullptr || count != nullptr);
}
OPSWEEP_PER_THREAD(cudaStreamGetCaptureInfo_v2, _ptsz);
#endif

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  if (mode == nullptr || *mode > cudaStreamCaptureModeRelaxed)
    return last_error() = cudaErrorInvalidValue;
  std::swap(*mode, thread_capture_mode());
  return cudaSuccess;
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count) {
  return graph_call<&Graphs::captured>(graph, [&](Device&, const auto& found) {
    if (nodes != nullptr) throw Unsimulated("cudaGraphGetNodes for more than their number");
    return set_output(count, found->node_count());
  });
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long flags) {
  return graph_call<&Graphs::captured>(graph, [&](Device& device, const auto& found) {
    if ((flags & cudaGraphInstantiateFlagDeviceLaunch) != 0)
      throw Unsimulated("cudaGraphInstantiate with cudaGraphInstantiateFlagDeviceLaunch");
    constexpr unsigned long long known =
        cudaGraphInstantiateFlagAutoFreeOnLaunch | cudaGraphInstantiateFlagUseNodePriority;
    if (executable == nullptr || (flags & ~known) != 0) return cudaErrorInvalidValue;
    auto& executables = device.graphs.executables;
    const auto is_of_it = [&](const auto& entry) { return entry.second.graph == found; };
    if (found->has_memory_nodes() && std::ranges::any_of(executables, is_of_it))
      return refuse_graph(device, "a graph that allocates or frees memory was instantiated twice");
    *executable = reinterpret_cast<cudaGraphExec_t>(++device.graphs_made);
    executables.emplace(*executable, Executable{found, flags});
    return cudaSuccess;
  });
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned long long flags) {
  return cudaGraphInstantiateWithFlags(executable, graph, flags);
}

cudaError_t cudaGraphExecUpdate(cudaGraphExec_t executable, cudaGraph_t graph,
                                cudaGraphExecUpdateResultInfo* outcome) {
  return graph_call<&Graphs::executables>(executable, [&](Device& device, Executable& found) {
    const auto other = device.graphs.captured.find(graph);
    if (other == device.graphs.captured.end() || outcome == nullptr) return cudaErrorInvalidValue;
    if (found.graph->has_memory_nodes() || other->second->has_memory_nodes())
      throw Unsimulated("cudaGraphExecUpdate of a graph that allocates or frees memory");
    *outcome = {};
    if (!found.graph->has_shape_of(*other->second)) {
      outcome->result = cudaGraphExecUpdateErrorTopologyChanged;
      return cudaErrorGraphExecUpdateFailure;
    }
    found.graph = other->second;
    return cudaSuccess;
  });
}

cudaError_t cudaGraphUpload(cudaGraphExec_t executable, cudaStream_t stream) {
  return graph_call<&Graphs::executables>(executable, [&](Device& device, const Executable&) {
    return device.streams.find(stream) != nullptr ? cudaSuccess : cudaErrorInvalidResourceHandle;
  });
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  return graph_call<&Graphs::executables>(executable, [&](Device& device, Executable& found) {
    const Graph& graph = *found.graph;
    auto& unfreed = device.graphs.unfreed;
    const auto is_unfreed = [&](const auto& node) { return unfreed.contains(node->base()); };
    if ((found.flags & cudaGraphInstantiateFlagAutoFreeOnLaunch) == 0 &&
        std::ranges::any_of(graph.allocated, is_unfreed)) {
      return refuse_graph(device,
                          "a graph was launched again, but what its last launch got from "
                          "cudaMallocAsync has not been freed");
    }
    // Now, since a copy that follows the launch is checked before the graph has run.
    for (const auto& node : graph.allocated) node->map();
    if (const cudaError_t error = device.streams.launch(found, stream)) return error;
    for (const auto& node : graph.allocated) unfreed[node->base()] = node;
    for (const auto& node : graph.freed) unfreed.erase(node->base());
    return cudaSuccess;
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return destroy_graph<&Graphs::captured>(graph); }

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  return destroy_graph<&Graphs::executables>(executable);
}

OPSWEEP_PER_THREAD(cudaStreamBeginCapture, _ptsz);
OPSWEEP_PER_THREAD(cudaStreamEndCapture, _ptsz);
OPSWEEP_PER_THREAD(cudaStreamIsCapturing, _ptsz);
OPSWEEP_PER_THREAD(cudaGraphUpload, _ptsz);
OPSWEEP_PER_THREAD(cudaGraphLaunch, _ptsz);
}
