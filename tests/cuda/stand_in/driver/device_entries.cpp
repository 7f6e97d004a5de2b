// The driver API's errors, devices, contexts and memory.

#include <cstdio>
#include <cstring>

#include "tests/cuda/stand_in/driver/graph.h"

namespace ingot::stand_in {
namespace {

const char* name_of(Status status) {
  switch (status) {
    case Status::Success: return "CUDA_SUCCESS";
    case Status::InvalidValue: return "CUDA_ERROR_INVALID_VALUE";
    case Status::OutOfMemory: return "CUDA_ERROR_OUT_OF_MEMORY";
    case Status::NotInitialized: return "CUDA_ERROR_NOT_INITIALIZED";
    case Status::NoDevice: return "CUDA_ERROR_NO_DEVICE";
    case Status::InvalidDevice: return "CUDA_ERROR_INVALID_DEVICE";
    case Status::InvalidContext: return "CUDA_ERROR_INVALID_CONTEXT";
    case Status::NoBinaryForGpu: return "CUDA_ERROR_NO_BINARY_FOR_GPU";
    case Status::InvalidPtx: return "CUDA_ERROR_INVALID_PTX";
    case Status::UnsupportedPtxVersion: return "CUDA_ERROR_UNSUPPORTED_PTX_VERSION";
    case Status::InvalidHandle: return "CUDA_ERROR_INVALID_HANDLE";
    case Status::IllegalState: return "CUDA_ERROR_ILLEGAL_STATE";
    case Status::NotFound: return "CUDA_ERROR_NOT_FOUND";
    case Status::NotReady: return "CUDA_ERROR_NOT_READY";
    case Status::IllegalAddress: return "CUDA_ERROR_ILLEGAL_ADDRESS";
    case Status::IllegalInstruction: return "CUDA_ERROR_ILLEGAL_INSTRUCTION";
    case Status::MisalignedAddress: return "CUDA_ERROR_MISALIGNED_ADDRESS";
    case Status::LaunchFailed: return "CUDA_ERROR_LAUNCH_FAILED";
    case Status::NotSupported: return "CUDA_ERROR_NOT_SUPPORTED";
    case Status::CaptureUnsupported: return "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED";
    case Status::CaptureInvalidated: return "CUDA_ERROR_STREAM_CAPTURE_INVALIDATED";
  }
  return nullptr;
}

void require_device(const Driver& driver, int device) {
  if (!driver.is_initialised) stop(Status::NotInitialized, "cuInit has not been called");
  if (device < 0 || device >= settings().devices)
    stop(Status::InvalidDevice, "there is no device {}", device);
}

// A context's handle is odd, unlike any other.
Handle context_of(int device) { return reinterpret_cast<Handle>(uintptr_t{2} * device + 1); }

int device_of(const Driver& driver, Handle context) {
  for (const auto& [device, count] : driver.retained) {
    if (context == context_of(device)) return device;
  }
  stop(Status::InvalidContext, "{} is no live context", context);
}

int attribute(int number) {
  switch (number) {
    case 1: return 1024;                                  // MAX_THREADS_PER_BLOCK
    case 8: return 48 << 10;                              // MAX_SHARED_MEMORY_PER_BLOCK
    case 10: return 32;                                   // WARP_SIZE
    case 16: return 1;                                    // MULTIPROCESSOR_COUNT
    case 75: return settings().capability / 10;           // COMPUTE_CAPABILITY_MAJOR
    case 76: return settings().capability % 10;           // COMPUTE_CAPABILITY_MINOR
    case 97: return settings().shared_bytes_per_block();  // MAX_SHARED_MEMORY_PER_BLOCK_OPTIN
    default: stop(Status::InvalidValue, "the stand-in does not know the device attribute {}", number);
  }
}

/// Queues a transfer to or from a range of device memory. A real driver also checks the range at once.
Status transfer(const char* name, uint64_t address, size_t bytes, Handle stream,
                const std::function<void(GlobalMemory&)>& action) {
  return enter_context(name, [&](Driver& driver) {
    if (bytes == 0) return;
    try {
      driver.memory.check_bounds(address, bytes);
    } catch (const Fault& fault) {
      stop(Status::InvalidValue, "{}", fault.what());
    }
    driver.enqueue(stream, [name, action, &driver] {
      try {
        action(driver.memory);
      } catch (const Fault& fault) {
        stop(fault.status, "{}: {}", name, fault.what());
      }
    });
  });
}

/// CUDA_MEMCPY3D.
struct Copy {
  struct Side {
    size_t x, y, z, level;
    int memory_type;
    void* host;
    uint64_t device;
    Handle array;
    void* reserved;
    size_t pitch, height;
  };

  Side source, destination;
  size_t width, height, depth;
};

uint64_t address_of(const Copy::Side& side) {
  constexpr int kDeviceMemory = 2;
  if (side.level != 0 || side.reserved != nullptr) stop(Status::InvalidValue, "a reserved field is set");
  if (side.memory_type != kDeviceMemory || side.y != 0 || side.z != 0)
    stop(Status::NotSupported, "the stand-in's nodes copy only the first row of device memory");
  return side.device + side.x;
}

}  // namespace

STAND_IN_ENTRY Status cuGetErrorName(Status status, const char** name) {
  *name = name_of(status);
  return *name != nullptr ? Status::Success : Status::InvalidValue;
}

/// Unlike a real driver's, the text says what went wrong the last time.
STAND_IN_ENTRY Status cuGetErrorString(Status status, const char** text) {
  enter(__func__, [&](Driver& driver) {
    *text = driver.messages.contains(status) ? driver.messages[status].c_str() : name_of(status);
  });
  return *text != nullptr ? Status::Success : Status::InvalidValue;
}

STAND_IN_ENTRY Status cuInit(unsigned flags) {
  return enter(__func__, [&](Driver& driver) {
    if (flags != 0) stop(Status::InvalidValue, "the flags must be 0");
    if (settings().devices == 0) stop(Status::NoDevice, "no CUDA-capable device is detected");
    driver.is_initialised = true;
  });
}

STAND_IN_ENTRY Status cuDriverGetVersion(int* version) {
  *version = settings().driver_version;
  return Status::Success;
}

STAND_IN_ENTRY Status cuDeviceGetCount(int* count) {
  return enter(__func__, [&](Driver& driver) {
    require_device(driver, 0);
    *count = settings().devices;
  });
}

STAND_IN_ENTRY Status cuDeviceGet(int* device, int ordinal) {
  return enter(__func__, [&](Driver& driver) {
    require_device(driver, ordinal);
    *device = ordinal;
  });
}

STAND_IN_ENTRY Status cuDeviceGetName(char* name, int size, int device) {
  return enter(__func__, [&](Driver& driver) {
    require_device(driver, device);
    std::snprintf(name, size, "Ingot stand-in GPU");
  });
}

STAND_IN_ENTRY Status cuDeviceGetAttribute(int* value, int number, int device) {
  return enter(__func__, [&](Driver& driver) {
    require_device(driver, device);
    *value = attribute(number);
  });
}

STAND_IN_ENTRY Status cuDevicePrimaryCtxRetain(Handle* context, int device) {
  return enter(__func__, [&](Driver& driver) {
    require_device(driver, device);
    ++driver.retained[device];
    *context = context_of(device);
  });
}

STAND_IN_ENTRY Status cuDevicePrimaryCtxRelease_v2(int device) {
  return enter(__func__, [&](Driver& driver) {
    if (--driver.retained[device_of(driver, context_of(device))] == 0) driver.retained.erase(device);
    if (driver.retained.empty()) driver.reset();
  });
}

STAND_IN_ENTRY Status cuCtxPushCurrent_v2(Handle context) {
  return enter(__func__, [&](Driver& driver) { context_stack().push_back(device_of(driver, context)); });
}

STAND_IN_ENTRY Status cuCtxPopCurrent_v2(Handle* context) {
  return enter(__func__, [&](Driver&) {
    if (context_stack().empty()) stop(Status::InvalidContext, "this thread has no current context");
    if (context != nullptr) *context = context_of(context_stack().back());
    context_stack().pop_back();
  });
}

STAND_IN_ENTRY Status cuCtxSynchronize() {
  return enter_context(__func__, [&](Driver& driver) { driver.synchronize(); });
}

STAND_IN_ENTRY Status cuMemGetInfo_v2(size_t* free, size_t* total) {
  return enter_context(__func__, [&](Driver& driver) {
    *total = settings().memory_bytes;
    *free = *total - std::min(*total, driver.memory.bytes_in_use());
  });
}

STAND_IN_ENTRY Status cuMemAlloc_v2(uint64_t* address, size_t bytes) {
  return enter_context(__func__, [&](Driver& driver) {
    driver.forbid_during_capture();
    if (bytes == 0) stop(Status::InvalidValue, "an allocation cannot be empty");
    const uint64_t total = settings().memory_bytes;
    if (bytes > total || driver.memory.bytes_in_use() > total - bytes)
      stop(Status::OutOfMemory, "out of memory");
    *address = driver.memory.allocate(bytes);
  });
}

STAND_IN_ENTRY Status cuMemFree_v2(uint64_t address) {
  return enter_context(__func__, [&](Driver& driver) {
    driver.forbid_during_capture();
    driver.finish_all();
    if (address != 0) driver.memory.release(address);
  });
}

STAND_IN_ENTRY Status cuMemsetD8Async(uint64_t address, unsigned char value, size_t bytes, Handle stream) {
  return transfer(__func__, address, bytes, stream,
                  [=](GlobalMemory& memory) { std::memset(memory.write(address, bytes), value, bytes); });
}

STAND_IN_ENTRY Status cuMemcpyHtoDAsync_v2(uint64_t to, const void* from, size_t bytes, Handle stream) {
  return transfer(__func__, to, bytes, stream,
                  [=](GlobalMemory& memory) { std::memcpy(memory.write(to, bytes), from, bytes); });
}

STAND_IN_ENTRY Status cuMemcpyDtoHAsync_v2(void* to, uint64_t from, size_t bytes, Handle stream) {
  return transfer(__func__, from, bytes, stream,
                  [=](GlobalMemory& memory) { std::memcpy(to, memory.read(from, bytes), bytes); });
}

STAND_IN_ENTRY Status cuMemcpyDtoDAsync_v2(uint64_t to, uint64_t from, size_t bytes, Handle stream) {
  return transfer(__func__, to, bytes, stream, [=](GlobalMemory& memory) { memory.copy(to, from, bytes); });
}

STAND_IN_ENTRY Status cuMemcpy3DAsync_v2(const Copy* given, Handle stream) {
  return enter_context(__func__, [&, copy = *given](Driver& driver) {
    if (copy.width == 0 || copy.height == 0 || copy.depth != 1)
      stop(Status::InvalidValue, "the stand-in copies exactly one plane, which is not empty");
    for (const auto* side : {&copy.source, &copy.destination}) {
      if (side->pitch < copy.width || side->height < copy.height)
        stop(Status::InvalidValue, "a side of a copy is smaller than what is copied");
      driver.memory.check_bounds(address_of(*side), (copy.height - 1) * side->pitch + copy.width);
    }
    driver.enqueue(stream, [copy, &driver] {
      for (size_t row = 0; row < copy.height; ++row) {
        driver.memory.copy(address_of(copy.destination) + row * copy.destination.pitch,
                           address_of(copy.source) + row * copy.source.pitch, copy.width);
      }
    });
  });
}

STAND_IN_ENTRY Status cuGraphAddMemcpyNode(Handle* node, Handle graph, const Handle* dependencies,
                                           size_t count, const Copy* copy, Handle context) {
  return enter_context(__func__, [&](Driver& driver) {
    device_of(driver, context);
    if (copy->width == 0 || copy->height != 1 || copy->depth != 1)
      stop(Status::InvalidValue, "the stand-in copies exactly one row, which is not empty");
    const uint64_t from = address_of(copy->source);
    const uint64_t to = address_of(copy->destination);
    *node = add_node(driver, graph, {dependencies, count},
                     [=, bytes = copy->width, &driver] { driver.memory.copy(to, from, bytes); });
  });
}

}  // namespace ingot::stand_in
