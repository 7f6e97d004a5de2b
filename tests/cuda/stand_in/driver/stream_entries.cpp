// The driver API's streams and events.

#include <chrono>

#include "tests/cuda/stand_in/driver/driver.h"

namespace ingot::stand_in {
namespace {

using Clock = std::chrono::steady_clock;

/// Its times are those of the host, so they say nothing of any GPU.
struct Event : Object {
  bool is_timed = true;
  /// Each recording has a time of its own, set when the stream gets there.
  std::shared_ptr<std::optional<Clock::time_point>> time;
  std::shared_ptr<Stream> stream;
};

}  // namespace

STAND_IN_ENTRY Status cuStreamCreate(Handle* handle, unsigned flags) {
  return enter_context(__func__, [&](Driver& driver) {
    if (flags > 1) stop(Status::InvalidValue, "{} is no flag of a stream", flags);
    const auto stream = std::make_shared<Stream>();
    stream->is_blocking = flags == 0;
    *handle = driver.add(stream);
  });
}

STAND_IN_ENTRY Status cuStreamDestroy_v2(Handle handle) {
  return enter(__func__, [&](Driver& driver) {
    const auto stream = driver.find<Stream>(handle);
    driver.remove(handle);
    driver.finish(*stream);
  });
}

STAND_IN_ENTRY Status cuStreamSynchronize(Handle stream) {
  return enter_context(__func__, [&](Driver& driver) { driver.finish(stream); });
}

STAND_IN_ENTRY Status cuEventCreate(Handle* handle, unsigned flags) {
  return enter_context(__func__, [&](Driver& driver) {
    constexpr unsigned kDisableTiming = 2;
    const auto event = std::make_shared<Event>();
    event->is_timed = (flags & kDisableTiming) == 0;
    *handle = driver.add(event);
  });
}

STAND_IN_ENTRY Status cuEventDestroy_v2(Handle event) { return destroy_object<Event>(__func__, event); }

STAND_IN_ENTRY Status cuEventRecord(Handle handle, Handle stream) {
  return enter_context(__func__, [&](Driver& driver) {
    Event& event = *driver.find<Event>(handle);
    event.stream = driver.find_stream(stream);
    event.time = nullptr;
    if (event.stream->capture) return;  // There it only stands for a dependency.
    event.time = std::make_shared<std::optional<Clock::time_point>>();
    driver.enqueue(stream, [time = event.time] { *time = Clock::now(); });
  });
}

STAND_IN_ENTRY Status cuStreamWaitEvent(Handle stream, Handle handle, unsigned) {
  return enter_context(__func__, [&](Driver& driver) {
    const Event event = *driver.find<Event>(handle);
    driver.enqueue(stream, [event, &driver] {
      if (event.time && !*event.time) driver.finish(*event.stream);
    });
  });
}

STAND_IN_ENTRY Status cuEventSynchronize(Handle handle) {
  return enter_context(__func__, [&](Driver& driver) {
    if (const auto stream = driver.find<Event>(handle)->stream) driver.finish(*stream);
  });
}

STAND_IN_ENTRY Status cuEventElapsedTime(float* milliseconds, Handle start, Handle end) {
  return enter_context(__func__, [&](Driver& driver) {
    const auto time_of = [&](Handle handle) {
      const Event& event = *driver.find<Event>(handle);
      if (!event.is_timed || !event.time) stop(Status::InvalidHandle, "the event has recorded no time");
      if (!*event.time) stop(Status::NotReady, "the stream has not reached the event");
      return **event.time;
    };
    *milliseconds = std::chrono::duration<float, std::milli>(time_of(end) - time_of(start)).count();
  });
}

STAND_IN_ENTRY Status cuEventElapsedTime_v2(float* milliseconds, Handle start, Handle end) {
  return cuEventElapsedTime(milliseconds, start, end);
}

}  // namespace ingot::stand_in
