#include "runtime/cuda/context.h"

#include <array>
#include <limits>
#include <utility>

#include "runtime/platform/memory.h"

namespace ingot::runtime::cuda {
namespace {

constexpr size_t kBlockAlignment = 256;
/// What is dropped beyond this goes back to the driver, for other libraries and processes to use.
constexpr size_t kMostPooledBytes = size_t{256} << 20;

double mebibytes(size_t bytes) { return static_cast<double>(bytes) / (1 << 20); }

}  // namespace

Context& Context::of(int index) {
  static std::mutex mutex;
  static auto* const contexts = new std::map<int, Context*>;
  const std::scoped_lock lock(mutex);
  if (!contexts->contains(index)) contexts->emplace(index, new Context(index));
  return *contexts->at(index);
}

Context::Context(int index) : index_(index) {
  int count = 0;
  driver_.count_devices(&count);
  if (index < 0 || index >= count)
    throw Error("there is no GPU {}: the NVIDIA driver finds {}", index, count);
  int device = 0;
  driver_.get_device(&device, index);
  std::array<char, 256> name{};
  driver_.get_device_name(name.data(), name.size() - 1, device);
  title_ = fmt::format("GPU {} ({})", index, name.data());
  const auto attribute = [&](int which) {
    int value = 0;
    driver_.get_device_attribute(&value, which, device);
    return value;
  };
  architecture_ = attribute(kAttributeCapabilityMajor) * 10 + attribute(kAttributeCapabilityMinor);

  driver_.retain_primary_context(&handle_, device);
  const Scope scope(*this);
  driver_.create_stream(&transfer_stream_, kStreamNonBlocking);
}

Context::Scope::Scope(Context& context) : context_(context) { context.driver_.push_context(context.handle_); }

Context::Scope::~Scope() {
  try {
    ContextHandle* popped = nullptr;
    context_.driver_.pop_context(&popped);
  } catch (const Error& error) {
    context_.note_failure(error.what());
  }
}

std::shared_ptr<std::byte> Context::allocate(size_t bytes) {
  if (bytes > std::numeric_limits<ptrdiff_t>::max()) throw Error("cannot allocate {} bytes", bytes);
  size_t size = round_up(std::max<size_t>(bytes, 1), kBlockAlignment);
  void* block = nullptr;
  {
    const std::scoped_lock lock(pool_mutex_);
    if (const auto fit = pool_.lower_bound(size); fit != pool_.end() && fit->first <= size + size / 4) {
      std::tie(size, block) = *fit;
      pooled_bytes_ -= size;
      pool_.erase(fit);
    } else {
      block = allocate_new(size);
    }
  }
  return {static_cast<std::byte*>(block), [this, size](std::byte* dropped) { recycle(dropped, size); }};
}

void* Context::allocate_new(size_t bytes) {
  const Scope scope(*this);
  void* block = nullptr;
  int status = driver_.allocate.attempt(&block, bytes);
  if (status == kErrorOutOfMemory && !pool_.empty()) {
    pooled_bytes_ = 0;
    for (const auto& [size, pooled] : std::exchange(pool_, {})) driver_.free(pooled);
    status = driver_.allocate.attempt(&block, bytes);
  }
  if (status == kErrorOutOfMemory) {
    size_t available = 0;
    size_t total = 0;
    driver_.get_memory_info(&available, &total);
    throw Error("{} is out of memory: {:.1f} MiB more are needed, and {:.1f} of its {:.1f} MiB are free",
                title_, mebibytes(bytes), mebibytes(available), mebibytes(total));
  }
  driver_.allocate.check(status);
  return block;
}

void Context::recycle(void* block, size_t bytes) {
  const std::scoped_lock lock(pool_mutex_);
  const auto give_back = [&] { clean_up([&] { driver_.free(block); }); };
  if (pooled_bytes_ + bytes > kMostPooledBytes) return give_back();
  try {
    pool_.emplace(bytes, block);
    pooled_bytes_ += bytes;
  } catch (const std::bad_alloc&) {  // This is a deleter, which must not throw.
    give_back();
  }
}

void Context::copy(void* destination, const void* source, size_t bytes, CopyDirection direction,
                   StreamHandle* stream) {
  if (bytes == 0) return;
  if (stream == nullptr) stream = transfer_stream_;
  const auto& transfer = direction == CopyDirection::ToDevice ? driver_.copy_to_device
                         : direction == CopyDirection::ToHost ? driver_.copy_to_host
                                                              : driver_.copy_within_device;
  const Scope scope(*this);
  transfer(destination, source, bytes, stream);
  driver_.synchronize_stream(stream);
}

void Context::synchronize() {
  const Scope scope(*this);
  driver_.synchronize_context();
}

void Context::clean_up(const std::function<void()>& calls) noexcept {
  try {
    const Scope scope(*this);
    calls();
  } catch (const Error& error) {
    note_failure(error.what());
  }
}

void Context::note_failure(const char* message) {
  const std::scoped_lock lock(failure_mutex_);
  if (unreported_failure_.empty()) unreported_failure_ = message;
}

void Context::check_clean_ups() {
  const std::scoped_lock lock(failure_mutex_);
  if (!unreported_failure_.empty()) throw Error(std::exchange(unreported_failure_, ""));
}

}  // namespace ingot::runtime::cuda
