#pragma once

#include <list>
#include <optional>
#include <span>
#include <vector>

#include "runtime/cuda/cublas.h"
#include "runtime/cuda/module.h"

namespace ingot::runtime::cuda {

/// A stream, and work that has yet to be handed to it.
///
/// Work is gathered until the host needs a result, and then goes to the driver as one batch. A batch that is
/// the same as a recent one, to the last address and size, is replayed: its kernels and copies become a CUDA
/// graph, and from then on cost one call. A product of cuBLAS cannot be a node, since its kernels are hidden,
/// so products split a batch into several graphs. The bytecode still runs every time, so replay needs no
/// knowledge of shapes, branches or random draws.
class Queue {
 public:
  Queue(Context& context, bool replays);
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  ~Queue();

  void add_launch(const Kernel& kernel, int64_t tasks, std::span<const int64_t> arguments);
  /// Between ranges of the device's memory that do not overlap.
  void add_copy(void* destination, const void* source, size_t bytes);
  void add_row_copy(const RowCopy& copy);
  /// Notes the time at which the GPU gets here.
  void add_event();

  /// Returns when all the work has finished. If this throws, what had not started is dropped.
  void wait();
  /// Waits for the events since the last call, and gives their times in seconds from the first.
  std::vector<double> take_times();
  /// The GPU's time over the work that has been waited for since the last call.
  double take_busy_seconds();

  StreamHandle* stream() const { return stream_.get(); }

 private:
  struct Command {
    enum class Kind : uint8_t { Launch, Copy, RowCopy, Product, Event };
    bool operator==(const Command&) const = default;

    Kind kind;
    size_t argument_count;
    const Kernel* kernel = nullptr;
    int64_t tasks = 0;
  };

  struct Batch {
    bool operator==(const Batch&) const = default;

    std::vector<Command> commands;
    /// Those of each command, one after another.
    std::vector<int64_t> arguments;
  };

  /// Consecutive commands of a batch, and their arguments.
  struct Stretch {
    std::span<const Command> commands;
    std::span<int64_t> arguments;
  };

  struct Step {
    Stretch stretch;
    /// Null if the commands are issued one by one.
    std::shared_ptr<GraphExecHandle> graph;
  };

  struct Recording {
    Batch batch;
    /// They point into the batch. There are none until it has come a second time.
    std::vector<Step> steps;
  };

  void add(const Command& command, std::span<const int64_t> arguments);
  void submit();
  void wait_for_submitted();
  void issue_or_replay(Batch& batch);
  void issue(Stretch stretch);
  std::vector<Step> make_steps(Batch& batch);
  std::shared_ptr<GraphExecHandle> make_graph(Stretch stretch);
  /// Valid until the next call.
  Launch describe_launch(const Command& command, std::span<int64_t> arguments);
  std::shared_ptr<EventHandle> make_event();
  /// Both events have been waited for.
  double seconds_between(EventHandle* start, EventHandle* end);

  Context& context_;
  const Driver& driver_;
  bool replays_;
  std::shared_ptr<StreamHandle> stream_;
  std::optional<Cublas> cublas_;

  Batch pending_;
  /// The batch that is being submitted. The two trade places, and so keep their memory.
  Batch submitted_;
  std::vector<void*> argument_addresses_;
  /// The latest used first.
  std::list<Recording> recordings_;

  std::vector<std::shared_ptr<EventHandle>> events_;
  size_t events_used_ = 0;

  bool is_busy_ = false;
  std::shared_ptr<EventHandle> busy_from_ = make_event();
  std::shared_ptr<EventHandle> busy_until_ = make_event();
  double busy_seconds_ = 0;
};

}  // namespace ingot::runtime::cuda
