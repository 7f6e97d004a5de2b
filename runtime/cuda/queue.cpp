#include "runtime/cuda/queue.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace ingot::runtime::cuda {
namespace {

/// A long loop must neither leave the GPU idle until it ends, nor fill the host's memory.
constexpr size_t kLargestBatch = 4096;
/// A graph of fewer commands would save nothing.
constexpr size_t kSmallestGraph = 2;
/// Outputs that stay on the device take turns in two blocks, so one shape may need two.
constexpr size_t kMostRecordings = 16;

}  // namespace

Queue::Queue(Context& context, bool replays)
    : context_(context),
      driver_(context.driver()),
      replays_(replays),
      stream_(context.create(driver_.create_stream, driver_.destroy_stream, kStreamNonBlocking)) {}

Queue::~Queue() {
  if (is_busy_) context_.clean_up([&] { driver_.synchronize_stream(stream()); });
}

void Queue::add_launch(const Kernel& kernel, int64_t tasks, std::span<const int64_t> arguments) {
  if (kernel.product && !cublas_) cublas_.emplace(context_, stream());
  add({Command::Kind::Launch, arguments.size(), &kernel, tasks}, arguments);
}

void Queue::add_copy(void* destination, const void* source, size_t bytes) {
  const int64_t arguments[] = {std::bit_cast<int64_t>(destination), std::bit_cast<int64_t>(source),
                               static_cast<int64_t>(bytes)};
  add({Command::Kind::Copy, std::size(arguments)}, arguments);
}

void Queue::add_event() {
  if (events_used_ == events_.size()) events_.push_back(make_event());
  const int64_t arguments[] = {std::bit_cast<int64_t>(events_[events_used_].get())};
  add({Command::Kind::Event, std::size(arguments)}, arguments);
  ++events_used_;
}

void Queue::add(const Command& command, std::span<const int64_t> arguments) {
  pending_.commands.push_back(command);
  try {
    pending_.arguments.insert(pending_.arguments.end(), arguments.begin(), arguments.end());
  } catch (...) {
    pending_.commands.pop_back();
    throw;
  }
  if (pending_.commands.size() == kLargestBatch) submit();
}

void Queue::wait() {
  try {
    if (!pending_.commands.empty()) submit();
  } catch (...) {
    wait_for_submitted();  // The caller is about to drop the memory that it uses.
    throw;
  }
  wait_for_submitted();
}

void Queue::wait_for_submitted() {
  if (!is_busy_) return;
  const Context::Scope scope(context_);
  is_busy_ = false;
  driver_.record_event(busy_until_.get(), stream());
  driver_.synchronize_stream(stream());
  busy_seconds_ += seconds_between(busy_from_.get(), busy_until_.get());
  context_.check_clean_ups();
}

std::vector<double> Queue::take_times() {
  std::vector<double> seconds(std::exchange(events_used_, 0));
  wait();
  // Step by step, since the driver gives a float, which would blur short intervals late in a long run.
  for (size_t i = 1; i < seconds.size(); ++i)
    seconds[i] = seconds[i - 1] + seconds_between(events_[i - 1].get(), events_[i].get());
  return seconds;
}

double Queue::take_busy_seconds() { return std::exchange(busy_seconds_, 0); }

std::shared_ptr<EventHandle> Queue::make_event() {
  return context_.create(driver_.create_event, driver_.destroy_event, kEventDefault);
}

double Queue::seconds_between(EventHandle* start, EventHandle* end) {
  const Context::Scope scope(context_);
  float milliseconds = 0;
  driver_.get_elapsed_time(&milliseconds, start, end);
  return milliseconds / 1e3;
}

void Queue::submit() {
  std::swap(pending_, submitted_);
  pending_.commands.clear();
  pending_.arguments.clear();
  // If this fails some events are never recorded, so none may be read.
  const size_t events = std::exchange(events_used_, 0);
  const Context::Scope scope(context_);
  if (!is_busy_) driver_.record_event(busy_from_.get(), stream());
  is_busy_ = true;
  issue_or_replay(submitted_);
  events_used_ = events;
}

void Queue::issue_or_replay(Batch& batch) {
  // An event that is captured only orders work, and notes no time.
  const bool is_timed = std::ranges::count(batch.commands, Command::Kind::Event, &Command::kind) != 0;
  if (!replays_ || is_timed || batch.commands.size() < kSmallestGraph) return issue(batch);

  const auto known = std::ranges::find(recordings_, batch, &Recording::batch);
  if (known == recordings_.end()) {
    issue(batch);
    if (recordings_.size() == kMostRecordings) recordings_.pop_back();
    recordings_.push_front({batch});
    return;
  }
  recordings_.splice(recordings_.begin(), recordings_, known);
  if (!known->graph) known->graph = capture(batch);
  driver_.launch_graph(known->graph.get(), stream());
}

void Queue::issue(Batch& batch) {
  std::span<int64_t> rest = batch.arguments;
  for (const Command& command : batch.commands) {
    switch (command.kind) {
      case Command::Kind::Launch: launch(command, rest.first(command.argument_count)); break;
      case Command::Kind::Copy:
        driver_.copy_within_device(std::bit_cast<void*>(rest[0]), std::bit_cast<void*>(rest[1]), rest[2],
                                   stream());
        break;
      case Command::Kind::Event: driver_.record_event(std::bit_cast<EventHandle*>(rest[0]), stream()); break;
    }
    rest = rest.subspan(command.argument_count);
  }
}

void Queue::launch(const Command& command, std::span<int64_t> arguments) {
  const Kernel& kernel = *command.kernel;
  if (kernel.product) return cublas_->multiply(*kernel.product, arguments);
  argument_addresses_.clear();
  for (int64_t& argument : arguments) argument_addresses_.push_back(&argument);
  const BlockShape& block = kernel.block;
  driver_.launch_kernel(kernel.function, command.tasks, 1, 1, block.x, block.y, block.z, 0, stream(),
                        argument_addresses_.data(), nullptr);
}

std::shared_ptr<GraphExecHandle> Queue::capture(Batch& batch) {
  const auto end_capture = [&] {
    GraphHandle* graph = nullptr;
    driver_.end_capture(stream(), &graph);
    return context_.own(graph, driver_.destroy_graph);
  };
  // In this mode other threads may go on allocating meanwhile.
  driver_.begin_capture(stream(), kCaptureThreadLocal);
  try {
    issue(batch);
  } catch (...) {
    context_.clean_up(end_capture);
    throw;
  }
  return context_.create(driver_.instantiate_graph, driver_.destroy_graph_exec, end_capture().get(), 0);
}

}  // namespace ingot::runtime::cuda
