#include "provider/machines.h"

#include "vm/virtual_machine.h"

namespace ingot::provider {
namespace {

/// After so many, a rush is over and a spare gives its memory back.
constexpr int kRunsToKeepSpare = 64;

}  // namespace

struct Machines::Machine {
  explicit Machine(const Executable& executable)
      : machine(executable, {.lender = [this](auto... arguments) { call->lend_threads(arguments...); }}) {}

  void run(Call& current) {
    call = &current;
    const std::span<const Tensor> results = machine.run_placed(
        current.inputs(),
        [&](size_t output, std::span<const int64_t> shape) { return current.place(output, shape); });
    for (size_t output = 0; output < results.size(); ++output) current.deliver(output, results[output]);
  }

  Call* call = nullptr;
  VirtualMachine machine;
};

Machines::Machines(Executable executable, std::function<void()> after_first_run)
    : executable_(std::move(executable)), after_first_run_(std::move(after_first_run)) {}

Machines::~Machines() = default;

void Machines::prepare() { put_back(take()); }

void Machines::run(Call& call) {
  std::unique_ptr<Machine> machine = take();
  machine->run(call);
  put_back(std::move(machine));
  std::call_once(has_run_, after_first_run_);
}

std::unique_ptr<Machines::Machine> Machines::take() {
  std::unique_lock lock(mutex_);
  runs_with_spare_ = idle_.size() > 1 ? runs_with_spare_ + 1 : 0;
  if (idle_.empty()) {
    lock.unlock();
    return std::make_unique<Machine>(executable_);
  }
  if (runs_with_spare_ > kRunsToKeepSpare) {
    idle_.erase(idle_.begin());
    runs_with_spare_ = 0;
  }
  std::unique_ptr<Machine> machine = std::move(idle_.back());
  idle_.pop_back();
  return machine;
}

void Machines::put_back(std::unique_ptr<Machine> machine) {
  const std::lock_guard lock(mutex_);
  idle_.push_back(std::move(machine));
}

}  // namespace ingot::provider
