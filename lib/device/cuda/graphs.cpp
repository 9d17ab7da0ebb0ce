// Captures, and the loops inside them.
#include "device/cuda/cuda_device.hpp"

namespace lacuna::detail {
namespace {

void destroy_executable(cudaGraphExec_t graph) {
  const RelaxedCapture relaxed;
  cudaGraphExecDestroy(graph);
}

using OwnedGraph = Owned<cudaGraph_t, cudaGraphDestroy>;

// CUDA 13 gave the plain names to these versions.
#if CUDART_VERSION >= 13000
constexpr auto get_capture_info = cudaStreamGetCaptureInfo;
constexpr auto add_graph_node = cudaGraphAddNode;
constexpr auto set_capture_end = cudaStreamUpdateCaptureDependencies;
#else
constexpr auto get_capture_info = cudaStreamGetCaptureInfo_v3;
constexpr auto add_graph_node = cudaGraphAddNode_v2;
constexpr auto set_capture_end = cudaStreamUpdateCaptureDependencies_v2;
#endif

CaptureEnd capture_end_of(cudaStream_t stream) {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  cudaGraph_t graph = nullptr;
  const cudaGraphNode_t* nodes = nullptr;
  const cudaGraphEdgeData* edges = nullptr;
  std::size_t count = 0;
  check(get_capture_info(stream, &status, nullptr, &graph, &nodes, &edges, &count), "capturing");
  return status == cudaStreamCaptureStatusActive ? CaptureEnd{graph, {nodes, nodes + count}} : CaptureEnd{};
}

void append_node(cudaStream_t stream, cudaGraphNodeParams& parameters, const char* doing) {
  const CaptureEnd end = capture_end_of(stream);
  cudaGraphNode_t node = nullptr;
  check(add_graph_node(&node, end.graph, end.nodes.data(), nullptr, end.nodes.size(), &parameters), doing);
  check(set_capture_end(stream, &node, nullptr, 1, cudaStreamSetCaptureDependencies), doing);
}

}  // namespace

std::uint64_t CudaDevice::capture_position() {
  std::uint64_t position = 0;
  for (cudaGraphNode_t node : capture_end_of(trunk_).nodes)
    position += reinterpret_cast<std::uintptr_t>(node);
  return position;
}

/// The legacy stream can't capture.
cudaStream_t CudaDevice::users_stream() const { return main_ != cudaStreamLegacy ? main_ : private_.get(); }

void CudaDevice::begin_capture(cudaStream_t stream, const CaptureEnd& after) {
  // Memory that earlier work freed may be handed out on the set-up stream.
  chain(main_, setup_.get());
  set_capturing(true);
  const cudaError_t status =
      after.graph == nullptr
          ? cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed)
          : cudaStreamBeginCaptureToGraph(stream, after.graph, after.nodes.data(), nullptr,
                                          after.nodes.size(), cudaStreamCaptureModeRelaxed);
  if (status != cudaSuccess) set_capturing(false);
  check(status, "starting a capture");
  trunk_ = active_ = stream;
}

cudaError_t CudaDevice::end_capture(cudaGraph_t* graph) {
  if (!capturing_) return cudaErrorStreamCaptureInvalidated;
  const cudaError_t status = cudaStreamEndCapture(trunk_, graph);
  trunk_ = active_ = main_;
  const cudaError_t recorded = cudaEventRecord(event_.get(), setup_.get());
  const cudaError_t ordered = recorded == cudaSuccess ? cudaStreamWaitEvent(main_, event_.get()) : recorded;
  set_capturing(false);
  return status != cudaSuccess ? status : ordered;
}

void CudaDevice::capture_into(cudaGraph_t* graph, cudaStream_t stream,
                              const std::function<void()>& statements) {
  begin_capture(stream);
  try {
    statements();
  } catch (...) {
    if (end_capture(graph) != cudaSuccess) cudaGetLastError();
    throw;
  }
  check(end_capture(graph), "capturing");
}

Task CudaDevice::record(const std::function<void()>& statements, CaptureKind kind) {
  const RelaxedCapture relaxed;
  OwnedGraph graph;
  // While a blocking stream captures, no thread can use the legacy stream.
  capture_into(graph.put(), kind == CaptureKind::requested ? users_stream() : private_.get(), statements);
  const auto ready = std::make_shared<Owned<cudaGraphExec_t, destroy_executable>>();
  check(cudaGraphInstantiate(ready->put(), graph.get()), "building a graph");
  return [this, ready] {
    ++counters.launches;
    const RelaxedCapture relaxed_replay;
    check(cudaGraphLaunch(ready->get(), main_), "replaying a graph");
  };
}

void CudaDevice::interrupt_capture(const std::function<void()>& work) {
  if (!capturing_) return work();
  const RelaxedCapture relaxed;
  cudaStream_t stream = trunk_;
  CaptureEnd end = capture_end_of(stream);
  check(end_capture(&end.graph), "capturing");
  try {
    work();
  } catch (...) {
    begin_capture(stream, end);
    throw;
  }
  begin_capture(stream, end);
}

void CudaDevice::watch(const std::function<void()>& statements) {
  interrupt_capture([&] {
    const RelaxedCapture relaxed;
    OwnedGraph rest;
    capture_into(rest.put(), users_stream(), statements);
  });
}

Task CudaDevice::take_foreign_work() {
  if (capture_position() == 0) return {};
  const auto graph = std::make_shared<OwnedGraph>();
  check(end_capture(graph->put()), "capturing");
  begin_capture(users_stream());
  return [this, graph] {
    cudaGraphNodeParams child{cudaGraphNodeTypeGraph};
    child.graph.graph = graph->get();
    append_node(active_, child, "adding your own kernels to a loop, which can't allocate or call the host");
  };
}

void CudaDevice::repeat(const LoopLaunch& loop) {
  constexpr const char* doing = "building a loop";
  cudaStream_t outer = trunk_;
  cudaGraphNodeParams node{cudaGraphNodeTypeConditional};
  node.conditional.type = cudaGraphCondTypeWhile;
  node.conditional.size = 1;
  check(cudaGraphConditionalHandleCreate(&node.conditional.handle, capture_end_of(outer).graph), doing);
  check(launch_loop_test(node.conditional.handle, loop, outer), doing);
  append_node(outer, node, doing);

  if (bodies_.size() == loop_depth_) bodies_.emplace_back();
  Stream& own = bodies_[loop_depth_];
  if (own.get() == nullptr)
    check(cudaStreamCreateWithFlags(own.put(), cudaStreamNonBlocking), "making a stream");
  cudaGraph_t body = node.conditional.phGraph_out[0];
  check(cudaStreamBeginCaptureToGraph(own.get(), body, nullptr, nullptr, 0, cudaStreamCaptureModeRelaxed),
        doing);
  trunk_ = active_ = own.get();
  ++loop_depth_;
  const auto end = [&] {
    --loop_depth_;
    loop_guard_ = {};
    trunk_ = active_ = outer;
    return cudaStreamEndCapture(own.get(), &body);
  };
  try {
    for (int copy = 0; copy < loop.copies; ++copy) {
      if (loop.copies > 1) loop_guard_ = {loop.running, loop.last_copy, copy};
      loop.body();
    }
    check(launch_loop_test(node.conditional.handle, loop, own.get()), doing);
  } catch (...) {
    if (end() != cudaSuccess) cudaGetLastError();
    throw;
  }
  check(end(), doing);
}

}  // namespace lacuna::detail
