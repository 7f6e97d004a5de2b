#include "runtime/cuda/queue.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "runtime/cuda/graph_builder.h"

namespace ingot::runtime::cuda {
namespace {

/// A long loop must neither leave the GPU idle until it ends, nor fill the host's memory.
constexpr size_t kLargestBatch = 4096;
/// A graph of fewer commands would save nothing.
constexpr size_t kSmallestGraph = 2;
/// Outputs that stay on the device take turns in two blocks, so one shape may need two.
constexpr size_t kMostRecordings = 16;

using RowCopyArguments = std::array<int64_t, sizeof(RowCopy) / sizeof(int64_t)>;

Copy describe_row_copy(std::span<const int64_t> arguments) {
  RowCopyArguments fields{};
  std::ranges::copy(arguments, fields.begin());
  const auto copy = std::bit_cast<RowCopy>(fields);
  return {.source = {.device = copy.source, .pitch = copy.source_pitch, .height = copy.rows},
          .destination = {.device = copy.destination, .pitch = copy.destination_pitch, .height = copy.rows},
          .row_bytes = copy.row_bytes,
          .height = copy.rows};
}

template <typename T>
std::span<T> take_front(std::span<T>& rest, size_t count) {
  return std::exchange(rest, rest.subspan(count)).first(count);
}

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
  add({kernel.product ? Command::Kind::Product : Command::Kind::Launch, arguments.size(), &kernel, tasks},
      arguments);
}

void Queue::add_copy(void* destination, const void* source, size_t bytes) {
  const int64_t arguments[] = {std::bit_cast<int64_t>(destination), std::bit_cast<int64_t>(source),
                               static_cast<int64_t>(bytes)};
  add({Command::Kind::Copy, std::size(arguments)}, arguments);
}

void Queue::add_row_copy(const RowCopy& copy) {
  const auto arguments = std::bit_cast<RowCopyArguments>(copy);
  add({Command::Kind::RowCopy, arguments.size()}, arguments);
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
  const Stretch whole{batch.commands, batch.arguments};
  // Events part every launch from the next, and so leave nothing to join.
  const bool is_timed = std::ranges::count(batch.commands, Command::Kind::Event, &Command::kind) != 0;
  if (!replays_ || is_timed || batch.commands.size() < kSmallestGraph) return issue(whole);

  const auto known = std::ranges::find(recordings_, batch, &Recording::batch);
  if (known == recordings_.end()) {
    issue(whole);
    if (recordings_.size() == kMostRecordings) recordings_.pop_back();
    recordings_.push_front({batch});
    return;
  }
  recordings_.splice(recordings_.begin(), recordings_, known);
  if (known->steps.empty()) known->steps = make_steps(known->batch);
  for (const Step& step : known->steps) {
    if (step.graph) {
      driver_.launch_graph(step.graph.get(), stream());
    } else {
      issue(step.stretch);
    }
  }
}

void Queue::issue(Stretch stretch) {
  for (const Command& command : stretch.commands) {
    const std::span<int64_t> arguments = take_front(stretch.arguments, command.argument_count);
    switch (command.kind) {
      case Command::Kind::Launch: driver_.start(describe_launch(command, arguments), stream()); break;
      case Command::Kind::Copy:
        driver_.copy_within_device(std::bit_cast<void*>(arguments[0]), std::bit_cast<void*>(arguments[1]),
                                   arguments[2], stream());
        break;
      case Command::Kind::RowCopy: {
        const Copy copy = describe_row_copy(arguments);
        driver_.copy_rows(&copy, stream());
        break;
      }
      case Command::Kind::Product: cublas_->multiply(*command.kernel->product, arguments); break;
      case Command::Kind::Event:
        driver_.record_event(std::bit_cast<EventHandle*>(arguments[0]), stream());
        break;
    }
  }
}

std::vector<Queue::Step> Queue::make_steps(Batch& batch) {
  const auto can_be_node = [](const Command& command) {
    return command.kind == Command::Kind::Launch || command.kind == Command::Kind::Copy;
  };
  std::vector<Step> steps;
  for (Stretch rest{batch.commands, batch.arguments}; !rest.commands.empty();) {
    const size_t nodes = std::ranges::find_if_not(rest.commands, can_be_node) - rest.commands.begin();
    const std::span<const Command> commands = take_front(rest.commands, std::max<size_t>(nodes, 1));
    size_t argument_count = 0;
    for (const Command& command : commands) argument_count += command.argument_count;
    const Stretch stretch{commands, take_front(rest.arguments, argument_count)};
    steps.push_back({stretch, nodes >= kSmallestGraph ? make_graph(stretch) : nullptr});
  }
  return steps;
}

std::shared_ptr<GraphExecHandle> Queue::make_graph(Stretch stretch) {
  GraphBuilder graph(context_);
  for (const Command& command : stretch.commands) {
    const std::span<int64_t> arguments = take_front(stretch.arguments, command.argument_count);
    if (command.kind == Command::Kind::Launch) {
      graph.add_launch(describe_launch(command, arguments));
    } else {
      graph.add_copy(std::bit_cast<void*>(arguments[0]), std::bit_cast<void*>(arguments[1]), arguments[2]);
    }
  }
  return graph.instantiate();
}

Launch Queue::describe_launch(const Command& command, std::span<int64_t> arguments) {
  argument_addresses_.clear();
  for (int64_t& argument : arguments) argument_addresses_.push_back(&argument);
  const BlockShape& block = command.kernel->block;
  return {.function = command.kernel->function,
          .grid = {static_cast<unsigned>(command.tasks), 1, 1},
          .block = {block.x, block.y, block.z},
          .shared_bytes = command.kernel->dynamic_shared_bytes,
          .arguments = argument_addresses_.data()};
}

}  // namespace ingot::runtime::cuda
