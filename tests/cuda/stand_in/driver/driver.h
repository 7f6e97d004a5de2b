#pragma once

// The state behind the entry points of the stand-in libraries.

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <thread>
#include <vector>

#include "tests/cuda/stand_in/fault.h"
#include "tests/cuda/stand_in/machine/global_memory.h"

#define STAND_IN_ENTRY extern "C"

namespace ingot::stand_in {

/// The machine to stand in for, from the environment. docs/internals/cuda-testing.md lists the variables.
struct Settings {
  int devices;
  /// 80 for compute capability 8.0.
  int capability;
  uint64_t memory_bytes;
  /// 13000 for CUDA 13.0.
  int driver_version;
  bool counts_conflicts;

  /// The most that a kernel can ask for.
  int shared_bytes_per_block() const;
};

Settings settings();

/// What a handle stands for.
struct Object {
  virtual ~Object() = default;
};

using Handle = void*;
using Work = std::function<void()>;

/// Work waits in a stream until something synchronises with it. So a caller that forgets to wait, or that
/// lets go of a buffer too soon, goes wrong every time and not just now and then.
struct Stream : Object {
  struct Capture {
    std::vector<Work> work;
    /// The thread that may not make unsafe calls meanwhile, unless the mode is relaxed.
    std::optional<std::thread::id> thread;
    bool is_invalidated = false;
  };

  bool is_blocking = true;
  std::vector<Work> waiting;
  std::optional<Capture> capture;
};

/// The legacy default stream has two handles: null, and CU_STREAM_LEGACY.
inline bool is_legacy(Handle stream) { return reinterpret_cast<uintptr_t>(stream) <= 1; }

/// All devices share one memory and one set of handles.
class Driver {
 public:
  /// Throws unless this thread has a context, and no kernel has faulted in it.
  void require_context() const;
  /// Destroys all that the context holds.
  void reset();

  Handle add(std::shared_ptr<Object> object);
  void remove(Handle handle) { objects_.erase(handle); }
  template <typename T>
  std::shared_ptr<T> find(Handle handle) const {
    const auto found = objects_.find(handle);
    const auto object = found == objects_.end() ? nullptr : std::dynamic_pointer_cast<T>(found->second);
    if (!object) stop(Status::InvalidHandle, "{} is no live handle of the right kind", handle);
    return object;
  }

  std::shared_ptr<Stream> find_stream(Handle stream) const;

  /// The legacy stream and the blocking ones wait for each other.
  void enqueue(Handle stream, Work work);
  void finish(Stream& stream);
  void finish(Handle stream);
  void finish_all();
  /// For calls that may synchronise, which spoil a capture that this thread has begun.
  void forbid_during_capture();
  /// Waits for the whole context. That fails during any capture, in any thread and mode, and spoils it.
  void synchronize();
  /// Makes every later call fail, as a kernel's fault does.
  void end_context(const Fault& fault);

  bool is_initialised = false;
  GlobalMemory memory;
  /// The primary context of each device, by how often it is retained.
  std::map<int, int> retained;
  /// The last failure of each status, for cuGetErrorString.
  std::map<Status, std::string> messages;

 private:
  void run(const Work& work);
  std::vector<std::shared_ptr<Stream>> streams() const;
  void finish_blocking_streams();

  std::shared_ptr<Stream> legacy_stream_ = std::make_shared<Stream>();
  std::map<Handle, std::shared_ptr<Object>> objects_;
  uintptr_t last_handle_ = 0;
  std::optional<Fault> sticky_fault_;
};

/// This thread's stack of contexts, each as the number of its device. Only for a body of `enter`.
std::vector<int>& context_stack();

/// Runs the body of an entry point under the one lock, and turns a Fault into its status.
Status enter(const char* name, const std::function<void(Driver&)>& body);
/// The same for an entry point that needs a context.
Status enter_context(const char* name, const std::function<void(Driver&)>& body);

template <typename T>
Status destroy_object(const char* name, Handle handle) {
  return enter(name, [&](Driver& driver) {
    driver.find<T>(handle);
    driver.remove(handle);
  });
}

}  // namespace ingot::stand_in
