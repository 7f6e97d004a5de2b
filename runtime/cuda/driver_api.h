#pragma once

// The part of the CUDA driver API that Ingot uses, declared here so that building needs no toolkit. A test
// compares it with cuda.h where that is installed. Enums are ints, and device addresses are pointers.

#include <cstddef>
#include <string>

#include "runtime/cuda/library.h"

namespace ingot::runtime::cuda {

struct ContextHandle;
struct StreamHandle;
struct EventHandle;
struct ModuleHandle;
struct FunctionHandle;
struct GraphHandle;
struct GraphExecHandle;
struct NodeHandle;

inline constexpr int kErrorOutOfMemory = 2;
inline constexpr int kErrorNoDevice = 100;
inline constexpr int kAttributeCapabilityMajor = 75;
inline constexpr int kAttributeCapabilityMinor = 76;
inline constexpr int kAttributeDynamicSharedBytes = 8;
inline constexpr int kJitErrorLog = 5;
inline constexpr int kJitErrorLogBytes = 6;
inline constexpr int kDeviceMemory = 2;
inline constexpr unsigned kStreamNonBlocking = 1;
inline constexpr unsigned kEventDefault = 0;

/// The first version of CUDA_KERNEL_NODE_PARAMS, which is the only one that CUDA 11.8 has.
struct Launch {
  FunctionHandle* function;
  unsigned grid[3];
  unsigned block[3];
  unsigned shared_bytes = 0;
  /// The address of each.
  void** arguments;
  void** extra = nullptr;
};

/// CUDA_MEMCPY3D, set up for device memory.
struct Copy {
  struct Side {
    size_t x = 0, y = 0, z = 0, level = 0;
    int memory = kDeviceMemory;
    const void* host = nullptr;
    const void* device;
    void* array = nullptr;
    void* reserved = nullptr;
    size_t pitch = 0, height = 0;
  };

  Side source;
  Side destination;
  size_t row_bytes;
  size_t height = 1, depth = 1;
};

/// Such as "12.8" for 12080.
std::string version_name(int version);

class Driver final : public Library {
 public:
  /// Opens and initialises it the first time. Throws an Error if there is no driver, or no GPU.
  static const Driver& get();

  std::string describe(int status) const override;

  /// The newest CUDA that it supports: 12080 for 12.8.
  int version() const;
  /// Queues a kernel.
  void start(const Launch& launch, StreamHandle* stream) const;

  Entry<unsigned> init{*this, "cuInit"};
  Entry<int*> get_version{*this, "cuDriverGetVersion"};
  Entry<int, const char**> get_error_name{*this, "cuGetErrorName"};
  Entry<int, const char**> get_error_string{*this, "cuGetErrorString"};

  Entry<int*> count_devices{*this, "cuDeviceGetCount"};
  Entry<int*, int> get_device{*this, "cuDeviceGet"};
  Entry<char*, int, int> get_device_name{*this, "cuDeviceGetName"};
  Entry<int*, int, int> get_device_attribute{*this, "cuDeviceGetAttribute"};
  Entry<ContextHandle**, int> retain_primary_context{*this, "cuDevicePrimaryCtxRetain"};
  Entry<ContextHandle*> push_context{*this, "cuCtxPushCurrent_v2"};
  Entry<ContextHandle**> pop_context{*this, "cuCtxPopCurrent_v2"};
  Entry<> synchronize_context{*this, "cuCtxSynchronize"};

  Entry<size_t*, size_t*> get_memory_info{*this, "cuMemGetInfo_v2"};
  Entry<void**, size_t> allocate{*this, "cuMemAlloc_v2"};
  Entry<void*> free{*this, "cuMemFree_v2"};
  Entry<void*, const void*, size_t, StreamHandle*> copy_to_device{*this, "cuMemcpyHtoDAsync_v2"};
  Entry<void*, const void*, size_t, StreamHandle*> copy_to_host{*this, "cuMemcpyDtoHAsync_v2"};
  Entry<void*, const void*, size_t, StreamHandle*> copy_within_device{*this, "cuMemcpyDtoDAsync_v2"};
  Entry<const Copy*, StreamHandle*> copy_rows{*this, "cuMemcpy3DAsync_v2"};

  Entry<StreamHandle**, unsigned> create_stream{*this, "cuStreamCreate"};
  Entry<StreamHandle*> destroy_stream{*this, "cuStreamDestroy_v2"};
  Entry<StreamHandle*> synchronize_stream{*this, "cuStreamSynchronize"};
  Entry<EventHandle**, unsigned> create_event{*this, "cuEventCreate"};
  Entry<EventHandle*> destroy_event{*this, "cuEventDestroy_v2"};
  Entry<EventHandle*, StreamHandle*> record_event{*this, "cuEventRecord"};
  Entry<float*, EventHandle*, EventHandle*> get_elapsed_time{*this, "cuEventElapsedTime"};

  Entry<ModuleHandle**, const void*, unsigned, int*, void**> load_module{*this, "cuModuleLoadDataEx"};
  Entry<ModuleHandle*> unload_module{*this, "cuModuleUnload"};
  Entry<FunctionHandle**, ModuleHandle*, const char*> get_function{*this, "cuModuleGetFunction"};
  Entry<FunctionHandle*, int, int> set_function_attribute{*this, "cuFuncSetAttribute"};
  /// The numbers are the grid's extents, the block's, and the bytes of dynamic shared memory.
  Entry<FunctionHandle*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, StreamHandle*,
        void**, void**>
      launch_kernel{*this, "cuLaunchKernel"};

  Entry<GraphHandle**, unsigned> create_graph{*this, "cuGraphCreate"};
  /// The new node comes after those of the list.
  Entry<NodeHandle**, GraphHandle*, NodeHandle* const*, size_t, const Launch*> add_launch_node{
      *this, "cuGraphAddKernelNode"};
  Entry<NodeHandle**, GraphHandle*, NodeHandle* const*, size_t, const Copy*, ContextHandle*> add_copy_node{
      *this, "cuGraphAddMemcpyNode"};
  Entry<GraphHandle*> destroy_graph{*this, "cuGraphDestroy"};
  Entry<GraphExecHandle**, GraphHandle*, unsigned long long> instantiate_graph{*this,
                                                                               "cuGraphInstantiateWithFlags"};
  Entry<GraphExecHandle*, StreamHandle*> launch_graph{*this, "cuGraphLaunch"};
  Entry<GraphExecHandle*> destroy_graph_exec{*this, "cuGraphExecDestroy"};

 private:
  Driver();
};

}  // namespace ingot::runtime::cuda
