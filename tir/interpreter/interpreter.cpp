#include "tir/interpreter/interpreter.h"

#include "runtime/core/interruption.h"
#include "tir/interpreter/thread.h"
#include "tir/interpreter/warp.h"
#include "tir/ir/verify.h"

namespace ingot::tir {
namespace interpreter {
namespace {

/// More than any GPU allows, and few enough to hold in memory.
constexpr int64_t kMostThreads = 4096;

/// Runs the steps of a program.
class Machine {
 public:
  Machine(const Function& function, const ExternalFunctions& externals)
      : program_(translate(function)), externals_(externals), storages_(new_storages()) {
    main_.slots.resize(program_.slots);
    for (Storage& storage : storages_) main_.storages.push_back(&storage);
    main_.races = &races_;
  }

  void run(std::span<const Tensor> arguments, std::span<const int64_t> sizes) {
    for (size_t i = 0; i < sizes.size(); ++i) main_.slots[i] = {sizes[i]};
    for (size_t i = 0; i < arguments.size(); ++i) measure(main_, i).adopt(arguments[i]);
    try {
      resume(main_);
    } catch (const Error& error) {
      throw Error(error.what() + whereabouts(*running_));
    }
  }

 private:
  std::vector<Storage> new_storages() const {
    std::vector<Storage> storages;
    for (const BufferPlan& plan : program_.buffers) storages.emplace_back(plan, storages.size());
    return storages;
  }

  /// Such as " (at i = 3, k = 0)".
  std::string whereabouts(const Thread& thread) const {
    std::string text;
    for (int i = program_.steps[thread.next_step - 1].loop; i >= 0; i = program_.loops[i].parent) {
      const LoopRecord& loop = program_.loops[i];
      text =
          fmt::format("{} = {}{}{}", loop.name, thread.slots[loop.slot].bits, text.empty() ? "" : ", ", text);
    }
    return text.empty() ? text : " (at " + text + ")";
  }

  static Storage& measure(const Thread& thread, size_t buffer) {
    Storage& storage = *thread.storages[buffer];
    const auto fill = [&](std::vector<int64_t>& numbers, const std::vector<const Node*>& nodes) {
      numbers.clear();
      for (const Node* node : nodes) numbers.push_back(thread.evaluate_defined(*node, 0, "a shape"));
    };
    fill(storage.shape, storage.plan->shape);
    fill(storage.strides, storage.plan->strides);
    return storage;
  }

  /// Runs until the thread stops, or has to wait for others.
  void resume(Thread& thread) {
    using Kind = Step::Kind;
    running_ = &thread;
    while (true) {
      const Step& step = program_.steps[thread.next_step++];
      const auto jump_if = [&](bool condition) {
        if (condition) thread.next_step = step.target;
      };
      switch (step.kind) {
        case Kind::Assign:
          for (int lane = 0; lane < step.value->source.lanes(); ++lane) {
            thread.slots[step.slot + lane] = thread.evaluate(*step.value, lane);
          }
          break;
        case Kind::BindAxis: bind_axis(thread, step); break;
        case Kind::Jump: jump_if(true); break;
        case Kind::JumpUnless: jump_if(thread.evaluate_defined(*step.value, 0, "a branch") == 0); break;
        case Kind::Repeat: {
          runtime::check_interruption();
          const Value extent = thread.slots[step.slot + 1];
          if (extent.poison != 0) thread.report_poison(extent, "the extent of a loop");
          jump_if(++thread.slots[step.slot].bits < extent.bits);
          break;
        }
        case Kind::Store:
        case Kind::StartStore: store(thread, step); break;
        case Kind::Wait: wait(thread, step.target); break;
        case Kind::Allocate: measure(thread, step.buffer).allocate(races_.tick()); break;
        case Kind::FirstVisit: jump_if(!visit_first(thread, *step.element)); break;
        case Kind::Call: call(thread, step); break;
        case Kind::Fork: races_.fork(fmt::format("iterations of loop \"{}\"", step.name)); break;
        case Kind::NextIteration: races_.next_strand(); break;
        case Kind::Join: races_.join(); break;
        case Kind::Launch:
          launch(step);
          jump_if(true);
          break;
        case Kind::ThreadIndex: thread.slots[step.slot] = {thread.index[step.target]}; break;
        case Kind::Exchange:
        case Kind::Barrier:
        case Kind::Stop: return;
      }
    }
  }

  static void bind_axis(Thread& thread, const Step& step) {
    const int64_t value = thread.evaluate_defined(*step.value, 0, step.name);
    const int64_t extent = thread.evaluate_defined(*step.limit, 0, step.name);
    if (value < 0 || value >= extent) {
      throw Error("{} is out of bounds: it is {}, and its extent is {}", step.name, value, extent);
    }
    thread.slots[step.slot] = {value};
  }

  static bool visit_first(const Thread& thread, const Node& point) {
    Storage& visited = thread.storage_of(point);
    const int64_t offset = thread.find(point, 0);
    if (offset < 0 || visited.read(offset).poison == 0) return false;
    visited.write(offset, {1});
    return true;
  }

  void store(Thread& thread, const Step& step) {
    // Every lane is read before any is written.
    pending_.clear();
    const int lanes = step.element->source.lanes();
    for (int lane = 0; lane < lanes; ++lane) {
      const Value value = thread.evaluate(*step.value, lane);
      if (step.mask != nullptr && thread.evaluate_defined(*step.mask, lane, "a mask") == 0) continue;
      pending_.emplace_back(thread.locate(*step.element, lane), value);
    }
    Storage& storage = thread.storage_of(*step.element);
    for (const auto& [offset, value] : pending_) {
      if (value.poison != 0 && storage.is_parameter())
        thread.report_poison(value, storage.element_name(offset));
      const bool is_late = step.kind == Step::Kind::StartStore && !storage.is_parameter();
      if (is_late) thread.arrivals.push_back({&storage, offset, value});
      write(storage, offset,
            is_late ? Value{offset, static_cast<uint32_t>(step.element->number + 1)} : value);
    }
  }

  void write(Storage& storage, int64_t offset, Value value) const {
    if (races_.watches(storage)) races_.on_write(storage, offset);
    storage.write(offset, value);
  }

  void wait(Thread& thread, size_t pending_groups) const {
    for (Thread::Arrival& arrival : thread.arrivals) {
      if (++arrival.age > pending_groups) write(*arrival.storage, arrival.offset, arrival.value);
    }
    std::erase_if(thread.arrivals, [&](const Thread::Arrival& each) { return each.age > pending_groups; });
  }

  void call(const Thread& thread, const Step& step) const {
    const auto found = externals_.find(step.name);
    if (found == externals_.end()) {
      throw Error("the interpreter was given no implementation of the C function \"{}\"", step.name);
    }
    std::vector<CallArgument> arguments;
    for (const Node* node : step.arguments) {
      if (node->source.is(Op::Address)) {
        arguments.push_back({.pointer = thread.storage_of(*node).expose(thread.locate(*node, 0))});
      } else {
        arguments.push_back({to_scalar(node->source.dtype(), {thread.evaluate_defined(*node, 0, "a call")})});
      }
    }
    found->second(arguments);
  }

  void start_threads(const Step& step) {
    std::array<int64_t, 3> extents{};
    int64_t count = 1;
    for (size_t i = 0; i < extents.size(); ++i) {
      extents[i] = main_.evaluate_defined(*step.arguments[i], 0, "the number of threads");
      count *= std::min(extents[i], kMostThreads + 1);
    }
    if (count > kMostThreads) throw Error("a GPU block has more than {} threads", kMostThreads);
    while (thread_storages_.size() < count) thread_storages_.push_back(new_storages());
    threads_.assign(count, main_);
    for (int64_t id = 0; id < count; ++id) {
      threads_[id].index = {id % extents[0], id / extents[0] % extents[1], id / extents[0] / extents[1]};
      for (size_t i = 0; i < storages_.size(); ++i) {
        if (program_.buffers[i].is_per_thread) threads_[id].storages[i] = &thread_storages_[id][i];
      }
    }
  }

  /// Runs the threads of a warp in turns, from one exchange to the next, up to a barrier.
  void run_warp(size_t first) {
    const std::span warp =
        std::span(threads_).subspan(first, std::min<size_t>(kWarpSize, threads_.size() - first));
    while (true) {
      for (size_t lane = 0; lane < warp.size(); ++lane) {
        // An exchange orders no memory, so a thread is one strand from barrier to barrier.
        races_.resume_strand(first + lane);
        resume(warp[lane]);
      }
      const auto waits = [&](const Thread& thread) { return last_step(thread).kind == Step::Kind::Exchange; };
      if (std::ranges::none_of(warp, waits)) return;
      if (std::ranges::count(warp, warp[0].next_step, &Thread::next_step) != kWarpSize)
        throw Error("not all {} threads from {} on reach the same warp operation", kWarpSize, first);
      exchange(last_step(warp[0]), warp);
    }
  }

  const Step& last_step(const Thread& thread) const { return program_.steps[thread.next_step - 1]; }

  /// Runs the threads of a GPU block in turns, each up to the next barrier.
  void launch(const Step& step) {
    start_threads(step);
    do {
      races_.fork("threads, with no barrier in between");
      for (size_t id = 0; id < threads_.size(); ++id) {
        if (id % kWarpSize == 0) run_warp(id);
        running_ = &threads_[id];
        if (threads_[id].next_step != threads_[0].next_step) {
          throw Error("threads 0 and {} do not reach the same barrier", id);
        }
      }
      races_.join();
    } while (threads_[0].next_step != step.target);
    running_ = &main_;
  }

  const Program program_;
  const ExternalFunctions& externals_;
  std::vector<Storage> storages_;
  RaceDetector races_;
  Thread main_;
  std::vector<Thread> threads_;
  std::vector<std::vector<Storage>> thread_storages_;
  const Thread* running_ = nullptr;
  /// The offsets and values of a store's lanes.
  std::vector<std::pair<int64_t, Value>> pending_;
};

}  // namespace
}  // namespace interpreter

int interpret(const Function& function, std::span<const Tensor> arguments, std::span<const int64_t> sizes,
              const ExternalFunctions& externals) {
  verify(function);
  if (arguments.size() != function.parameters.size() || sizes.size() != function.sizes.size()) {
    throw Error("\"{}\" takes {} tensors and {} sizes, but is given {} and {}", function.name,
                function.parameters.size(), function.sizes.size(), arguments.size(), sizes.size());
  }
  try {
    interpreter::Machine(function, externals).run(arguments, sizes);
  } catch (const interpreter::FailedCheck& failure) {
    return failure.code;
  }
  return 0;
}

}  // namespace ingot::tir
