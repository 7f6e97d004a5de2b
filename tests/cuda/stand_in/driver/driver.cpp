#include "tests/cuda/stand_in/driver/driver.h"

#include <cstdio>
#include <list>
#include <mutex>
#include <utility>

#include "tests/support/dice.h"

namespace ingot::stand_in {

using test::setting;

namespace {

void forbid_waiting_for_capture(Stream& stream) {
  if (!stream.capture) return;
  stream.capture->is_invalidated = true;
  stop(Status::CaptureUnsupported, "a stream cannot be waited for while it is being captured");
}

}  // namespace

Settings settings() {
  return {.devices = static_cast<int>(setting("INGOT_STAND_IN_DEVICES", 1)),
          .capability = static_cast<int>(setting("INGOT_STAND_IN_CAPABILITY", 90)),
          .memory_bytes = static_cast<uint64_t>(setting("INGOT_STAND_IN_MEMORY", int64_t{16} << 30)),
          .driver_version = static_cast<int>(setting("INGOT_STAND_IN_DRIVER", 13000)),
          .counts_conflicts = setting("INGOT_STAND_IN_BANKS", 0) != 0};
}

int Settings::shared_bytes_per_block() const {
  switch (capability) {
    case 70:
    case 72: return 96 << 10;
    case 75: return 64 << 10;
    case 80:
    case 87: return 163 << 10;
    case 90:
    case 100: return 227 << 10;
    default: return capability < 70 ? 48 << 10 : 99 << 10;
  }
}

std::vector<int>& context_stack() {
  // Never destroyed, since the destructors of the caller's statics may still push a context.
  // The list keeps those of finished threads within reach, or they would be reported as leaks.
  static auto* const stacks = new std::list<std::vector<int>>;
  thread_local auto* const stack = &stacks->emplace_back();
  return *stack;
}

void Driver::require_context() const {
  if (!is_initialised) stop(Status::NotInitialized, "cuInit has not been called");
  if (context_stack().empty() || !retained.contains(context_stack().back()))
    stop(Status::InvalidContext, "this thread has no current context");
  if (sticky_fault_) throw Fault(*sticky_fault_);
}

void Driver::reset() {
  objects_.clear();
  legacy_stream_->waiting.clear();
  memory.release_all();
  sticky_fault_.reset();
}

Handle Driver::add(std::shared_ptr<Object> object) {
  last_handle_ += 0x100;
  return objects_.emplace(reinterpret_cast<Handle>(last_handle_), std::move(object)).first->first;
}

std::vector<std::shared_ptr<Stream>> Driver::streams() const {
  std::vector all{legacy_stream_};
  for (const auto& [handle, object] : objects_) {
    if (auto stream = std::dynamic_pointer_cast<Stream>(object)) all.push_back(std::move(stream));
  }
  return all;
}

std::shared_ptr<Stream> Driver::find_stream(Handle stream) const {
  return is_legacy(stream) ? legacy_stream_ : find<Stream>(stream);
}

void Driver::end_context(const Fault& fault) {
  fmt::print(stderr, "stand-in GPU: {}\n", fault.what());
  if (setting("INGOT_STAND_IN_RECOVER", 0) == 0) sticky_fault_ = fault;
}

void Driver::run(const Work& work) {
  try {
    work();
  } catch (const Fault& fault) {
    end_context(fault);
    throw;
  }
}

void Driver::enqueue(Handle handle, Work work) {
  Stream& stream = *find_stream(handle);
  if (is_legacy(handle)) {
    finish_blocking_streams();
  } else if (stream.is_blocking) {
    finish(*legacy_stream_);
  }
  if (stream.capture && stream.capture->is_invalidated)
    stop(Status::CaptureInvalidated, "an earlier error spoilt the capture");
  (stream.capture ? stream.capture->work : stream.waiting).push_back(std::move(work));
}

void Driver::finish(Stream& stream) {
  for (const Work& work : std::exchange(stream.waiting, {})) run(work);
}

void Driver::finish(Handle handle) {
  if (is_legacy(handle)) finish_blocking_streams();
  Stream& stream = *find_stream(handle);
  forbid_waiting_for_capture(stream);
  finish(stream);
}

void Driver::finish_blocking_streams() {
  for (const auto& stream : streams()) {
    if (!stream->is_blocking || stream == legacy_stream_) continue;
    forbid_waiting_for_capture(*stream);
    finish(*stream);
  }
}

void Driver::finish_all() {
  for (const auto& stream : streams()) finish(*stream);
}

void Driver::forbid_during_capture() {
  for (const auto& stream : streams()) {
    if (!stream->capture || stream->capture->thread != std::this_thread::get_id()) continue;
    stream->capture->is_invalidated = true;
    stop(Status::CaptureUnsupported, "this call is not allowed while the thread captures a stream");
  }
}

void Driver::synchronize() {
  for (const auto& stream : streams()) forbid_waiting_for_capture(*stream);
  finish_all();
}

Status enter(const char* name, const std::function<void(Driver&)>& body) {
  static auto* const mutex = new std::mutex;
  static auto* const driver = new Driver;
  const std::lock_guard lock(*mutex);
  if (setting("INGOT_STAND_IN_TRACE", 0) != 0) fmt::print(stderr, "stand-in call: {}\n", name);
  try {
    // A real thread would seldom get its turn at the one moment that matters.
    if (setting("INGOT_STAND_IN_BYSTANDER", 0) != 0) driver->synchronize();
    body(*driver);
    return Status::Success;
  } catch (const Fault& fault) {
    driver->messages[fault.status] = fault.what();
    return fault.status;
  }
}

Status enter_context(const char* name, const std::function<void(Driver&)>& body) {
  return enter(name, [&](Driver& driver) {
    driver.require_context();
    body(driver);
  });
}

}  // namespace ingot::stand_in
