#pragma once

// The part of the CUDA driver API that Ingot uses, declared here so that building needs no toolkit. A test
// compares it with cuda.h where that is installed. Enums are ints, and device addresses are pointers.

#include <cstddef>

#include "runtime/cuda/library.h"

namespace ingot::runtime::cuda {

struct ContextHandle;
struct StreamHandle;
struct EventHandle;
struct ModuleHandle;
struct FunctionHandle;
struct GraphHandle;
struct GraphExecHandle;

inline constexpr int kErrorOutOfMemory = 2;
inline constexpr int kErrorNoDevice = 100;
inline constexpr int kAttributeCapabilityMajor = 75;
inline constexpr int kAttributeCapabilityMinor = 76;
inline constexpr int kJitErrorLog = 5;
inline constexpr int kJitErrorLogBytes = 6;
inline constexpr int kCaptureThreadLocal = 1;
inline constexpr unsigned kStreamNonBlocking = 1;
inline constexpr unsigned kEventDefault = 0;

class Driver final : public Library {
 public:
  /// Opens and initialises it the first time. Throws an Error if there is no driver, or no GPU.
  static const Driver& get();

  std::string describe(int status) const override;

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

  Entry<size_t*, size_t*> get_memory_info{*this, "cuMemGetInfo_v2"};
  Entry<void**, size_t> allocate{*this, "cuMemAlloc_v2"};
  Entry<void*> free{*this, "cuMemFree_v2"};
  Entry<void*, const void*, size_t, StreamHandle*> copy_to_device{*this, "cuMemcpyHtoDAsync_v2"};
  Entry<void*, const void*, size_t, StreamHandle*> copy_to_host{*this, "cuMemcpyDtoHAsync_v2"};
  Entry<void*, const void*, size_t, StreamHandle*> copy_within_device{*this, "cuMemcpyDtoDAsync_v2"};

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
  /// The numbers are the grid's extents, the block's, and the bytes of dynamic shared memory.
  Entry<FunctionHandle*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, StreamHandle*,
        void**, void**>
      launch_kernel{*this, "cuLaunchKernel"};

  Entry<StreamHandle*, int> begin_capture{*this, "cuStreamBeginCapture_v2"};
  Entry<StreamHandle*, GraphHandle**> end_capture{*this, "cuStreamEndCapture"};
  Entry<GraphHandle*> destroy_graph{*this, "cuGraphDestroy"};
  Entry<GraphExecHandle**, GraphHandle*, unsigned long long> instantiate_graph{*this,
                                                                               "cuGraphInstantiateWithFlags"};
  Entry<GraphExecHandle*, StreamHandle*> launch_graph{*this, "cuGraphLaunch"};
  Entry<GraphExecHandle*> destroy_graph_exec{*this, "cuGraphExecDestroy"};

 private:
  Driver();
};

}  // namespace ingot::runtime::cuda
