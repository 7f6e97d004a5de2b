#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "runtime/core/thread_lender.h"
#include "vm/executable.h"
#include "vm/machine/random_keys.h"
#include "vm/named_tensors.h"

namespace ingot::vm {

class Interpreter;
class Observer;

struct VirtualMachineOptions {
  /// The threads that run kernels, the caller's included. 0 means one for each CPU that the process may use.
  int threads = 0;

  // These three concern only an executable for CUDA, whose inputs may be on the host or on the VM's GPU.
  /// Which GPU runs it.
  int gpu = 0;
  /// Leaves the outputs on that GPU, to be fed to a later run or fetched with `Tensor::to`.
  bool outputs_on_device = false;
  /// Replays a run's launches as CUDA graphs when they are the same as in an earlier run.
  bool replay = true;

  /// Where its random numbers come from. With null it has keys of its own, with no seed.
  std::shared_ptr<RandomKeys> random_keys;
  /// If set, kernels run on the program's own thread pool, and `threads` is ignored.
  runtime::ThreadLender lender;
};

/// Is told the shape of an output, once in a run, and gives host memory for it that overlaps no input or
/// other output. With null, the machine uses memory of its own.
using PlaceOutput = std::function<void*(size_t output, std::span<const int64_t> shape)>;

struct LaunchTiming {
  uint32_t call_site;
  /// Since the run's first launch.
  double start_seconds;
  double seconds;
};

/// What a run throws after `VirtualMachine::cancel`.
class Cancelled : public Error {
 public:
  Cancelled() : Error("the run was cancelled, and the machine runs nothing until it is resumed") {}
};

/// Runs an executable. It holds the threads and the working memory, so it does one run at a time; for runs
/// at once, make several from one Executable. It still works after a run that failed.
class VirtualMachine {
 public:
  /// Loads the machine code. Throws an Error if this machine cannot run it.
  explicit VirtualMachine(Executable executable, VirtualMachineOptions options = {});
  VirtualMachine(VirtualMachine&&) noexcept;
  VirtualMachine& operator=(VirtualMachine&&) noexcept;
  ~VirtualMachine();

  /// Throws an Error if the inputs do not fit the signature or a kernel rejects their values.
  /// The outputs are the caller's to keep: their memory is reused only once they are dropped.
  Outputs run(const Inputs& inputs, std::string_view function = kMainFunction);

  /// The same with tensors in the signature's order. A repeated run allocates nothing.
  /// The span lasts until the next run; copy a Tensor out of it to keep that for longer.
  std::span<const Tensor> run_positional(std::span<const Tensor> inputs,
                                         std::string_view function = kMainFunction);

  /// The same, but writes the results into the caller's tensors, which must have just the right types and
  /// overlap neither an input nor each other. If the run fails, their contents are unspecified.
  void run_into(std::span<const Tensor> inputs, std::span<const Tensor> outputs,
                std::string_view function = kMainFunction);

  /// The same as `run_positional`, for a caller who finds memory for the results only once their shapes are
  /// known. It is not asked about strings, or by a machine on a GPU.
  std::span<const Tensor> run_placed(std::span<const Tensor> inputs, const PlaceOutput& place,
                                     std::string_view function = kMainFunction);

  /// Makes the run that is under way throw Cancelled before its next kernel or iteration of a loop, and so
  /// every later run until `resume`. That it lasts is what makes it safe: it is not lost if it comes just
  /// before a run starts. A run that has launched its last kernel may still succeed.
  /// It does not wait. Any thread or signal handler may call it at any time.
  void cancel() noexcept;
  /// Undoes `cancel`. Call it between runs, once whoever might cancel the last run is done.
  void resume() noexcept;

  /// Turns the timing of launches on or off. It starts off.
  void set_timing(bool enabled);
  /// The launches of the last run, in order, if it was timed.
  std::span<const LaunchTiming> timings() const;
  /// Tells an observer of all that later runs do, until it is set to null.
  void set_observer(Observer* observer);
  /// The memory that it keeps between runs for intermediate values. It gives that back after a run that
  /// needed far more than is usual.
  size_t working_bytes() const;

  /// How long the GPU took over the last run by its own clock, without transfers. Nothing on a CPU.
  std::optional<double> device_seconds() const;

  /// Where it computes.
  Location location() const;
  const Executable& executable() const;
  int threads() const;

 private:
  std::unique_ptr<Interpreter> interpreter_;
};

}  // namespace ingot::vm

namespace ingot {
using vm::Cancelled;
using vm::VirtualMachine;
}  // namespace ingot
