#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "runtime/core/device.h"
#include "runtime/cuda/driver_api.h"

namespace ingot::runtime::cuda {

/// One GPU: its primary context, which other libraries in the process share, and a pool of its memory. Any
/// thread may use it. It lasts as long as the process, since making one takes far longer than a run.
class Context {
 public:
  /// Throws an Error if there is no driver or no such GPU.
  static Context& of(int index);

  /// Makes the context current on this thread, and at its end puts back the caller's.
  class Scope {
   public:
    explicit Scope(Context& context);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    Context& context_;
  };

  const Driver& driver() const { return driver_; }
  ContextHandle* handle() const { return handle_; }
  Location location() const { return Location::cuda(index_); }
  /// Such as "GPU 0 (NVIDIA A10)".
  const std::string& title() const { return title_; }
  /// 86 for sm_86.
  int architecture() const { return architecture_; }

  /// Uninitialised, and aligned to 256 bytes. Anyone may get a block that has been dropped, so the work that
  /// uses it must have finished by then. Throws an Error if there is not enough memory.
  std::shared_ptr<std::byte> allocate(size_t bytes);
  /// Copies ranges that do not overlap, after the work in `stream` if one is given, and waits for that.
  void copy(void* destination, const void* source, size_t bytes, CopyDirection direction,
            StreamHandle* stream = nullptr);

  /// Waits for the work of every stream, other libraries' included.
  void synchronize();

  /// Gives a handle of the driver's or of cuBLAS's an owner.
  template <typename Handle>
  std::shared_ptr<Handle> own(Handle* handle, const Entry<Handle*>& destroy) {
    return {handle, [this, &destroy](Handle* owned) { clean_up([&] { destroy(owned); }); }};
  }
  /// Makes one with a function that stores it through its first argument.
  template <typename Handle, typename... Parameters>
  std::shared_ptr<Handle> create(const Entry<Handle**, Parameters...>& make, const Entry<Handle*>& destroy,
                                 std::type_identity_t<Parameters>... arguments) {
    const Scope scope(*this);
    Handle* handle = nullptr;
    make(&handle, arguments...);
    return own(handle, destroy);
  }

  /// Runs the calls of a destructor, which cannot throw. `check_clean_ups` reports their failure later.
  void clean_up(const std::function<void()>& calls) noexcept;
  void check_clean_ups();

 private:
  explicit Context(int index);

  void* allocate_new(size_t bytes);
  void recycle(void* block, size_t bytes);
  void note_failure(const char* message);

  const Driver& driver_ = Driver::get();
  int index_;
  std::string title_;
  int architecture_ = 0;
  ContextHandle* handle_ = nullptr;
  StreamHandle* transfer_stream_ = nullptr;

  std::mutex pool_mutex_;
  /// The blocks that have been dropped, by size. The driver's own allocator is slow, and freeing waits for
  /// the whole GPU.
  std::multimap<size_t, void*> pool_;
  size_t pooled_bytes_ = 0;

  std::mutex failure_mutex_;
  std::string unreported_failure_;
};

}  // namespace ingot::runtime::cuda
