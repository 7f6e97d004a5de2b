#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/core/device.h"
#include "runtime/core/storage.h"
#include "runtime/platform/guard_pages.h"
#include "vm/machine/host_calls.h"
#include "vm/machine/memory_history.h"
#include "vm/machine/observer.h"
#include "vm/machine/output_pool.h"
#include "vm/machine/transfers.h"
#include "vm/virtual_machine.h"

namespace ingot::vm {

/// The inside of a VirtualMachine: its memory, and what each instruction does. It checks what depends on
/// values, and leaves the rest to the verifier.
class Interpreter {
 public:
  Interpreter(Executable executable, std::unique_ptr<runtime::Device> device, VirtualMachineOptions options);

  /// `function` is one of the executable's, and the inputs fit its signature. If there are
  /// `destinations`, each output is written into one. Otherwise `place`, unless null, is asked for memory.
  std::span<const Tensor> run(const Function& function, std::span<const Tensor> inputs,
                              std::span<const Tensor> destinations = {}, const PlaceOutput* place = nullptr);
  /// Lets go of what the last run returned, so that the caller's copies are the last to hold its memory.
  void drop_results();

  /// The one method that another thread may call during a run.
  void set_cancelled(bool is_cancelled) { is_cancelled_ = is_cancelled; }
  void set_timing(bool enabled) { is_timing_ = enabled; }
  std::span<const LaunchTiming> timings() const { return timings_; }
  void set_observer(Observer* observer) { observer_ = observer; }
  size_t working_bytes() const;
  std::optional<double> device_seconds() const { return device_seconds_; }
  const Executable& executable() const { return executable_; }
  const runtime::Device& device() const { return *device_; }

 private:
  using Buffer = runtime::BufferExtent;

  /// What one function hands back.
  struct Results {
    std::vector<OutputPool> pools;
    std::vector<Tensor> tensors;
    Transfers transfers;
  };

  void interpret(const Function& function, std::span<const Tensor> inputs);
  void enter(const Function& function, std::span<const Tensor> inputs);
  /// Waits for the device, whether the run has ended or failed.
  void leave();
  void collect_timings();
  /// Throws the failure of any kernel that was launched without waiting.
  void check_kernels();
  /// Throws if the machine has been cancelled, or the host program wants this thread back.
  void check_for_stop() const;
  /// All that the run which has just ended had a use for.
  size_t needed_bytes() const;
  /// Results keep their own.
  void release_memory();

  void execute(const op::LoadInteger& load);
  void execute(const op::Compute& compute);
  void execute(const op::Select& select);
  void execute(const op::MoveInteger& move);
  void execute(const op::InputDim& dim);
  void execute(const op::Require& require);
  void execute(const op::Input& read);
  void execute(const op::Constant& read);
  void execute(const op::Reserve& request);
  void execute(const op::View& view);
  void execute(const op::MoveBuffer& move);
  void execute(const op::Output& output);
  void execute(const op::Launch& launch);
  void execute(const op::Copy& copy);
  void execute(const op::ReadInteger& read);
  void execute(const op::WriteInteger& write);
  void execute(const op::Jump& jump);
  void execute(const op::JumpIf& jump);
  void execute(const op::Return& end);
  void execute(const op::Draw& draw);
  void execute(const op::Observe& observe);
  void execute(const op::CallHost& call);

  std::byte* reserve(uint32_t slot, size_t bytes);
  int32_t launch_guarded(const op::Launch& launch, const runtime::KernelCall& call);

  int64_t& at(IntegerRegister source) { return integers_[source.index]; }
  Buffer& at(BufferRegister source) { return buffers_[source.index]; }
  /// The values of registers, valid until the next call.
  std::span<const int64_t> gather(const std::vector<IntegerRegister>& sources);
  int64_t size_in(IntegerRegister source);
  Buffer make_buffer(void* data, size_t bytes, bool is_writable) const;
  Buffer slice(Buffer whole, int64_t offset, int64_t bytes) const;
  Buffer element_of(BufferRegister buffer, IntegerRegister element, DType dtype);
  int64_t apply(IntegerOp operation, int64_t left, int64_t right) const;
  [[noreturn]] void fail(const std::string& cause) const;
  [[noreturn]] void fail(const runtime::KernelFailure& failure) const;

  // Kept from run to run.
  Executable executable_;
  const Program& program_;
  std::unique_ptr<runtime::Device> device_;
  std::unique_ptr<runtime::Device> host_ = runtime::make_cpu_device(1);  // For the outputs of a GPU.
  std::shared_ptr<std::byte> empty_block_;                               // What every empty buffer points at.
  std::vector<void*> kernels_;
  std::vector<Buffer> constants_;
  std::vector<runtime::Storage> slots_;
  std::vector<Results> results_by_function_;
  std::unique_ptr<runtime::GuardPages> guard_pages_;  // Null unless $INGOT_GUARD_PAGES asks for them.
  std::atomic<bool> is_cancelled_ = false;
  bool is_timing_ = false;
  Observer* observer_ = nullptr;
  std::shared_ptr<RandomKeys> random_keys_;
  MemoryHistory memory_history_;
  HostCalls host_calls_{program_, *device_, *host_, std::bind_front(&Interpreter::reserve, this)};

  // The current run. The vectors are members so that their capacity is reused.
  const Function* function_ = nullptr;
  Results* results_ = nullptr;
  const PlaceOutput* place_ = nullptr;
  std::span<const Tensor> inputs_;
  size_t next_ = 0;
  std::vector<size_t> slot_needs_;
  size_t scratch_need_ = 0;
  std::vector<int64_t> integers_;
  std::vector<Buffer> buffers_;
  std::vector<int64_t> gathered_integers_;
  std::vector<void*> gathered_addresses_;
  std::vector<Buffer> gathered_buffers_;
  std::vector<LaunchTiming> timings_;
  std::optional<double> device_seconds_;
  std::vector<runtime::ThreadSpan> thread_spans_;
};

}  // namespace ingot::vm
