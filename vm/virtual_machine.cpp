#include "vm/virtual_machine.h"

#include "runtime/cpu/cpu_features.h"
#include "vm/machine/destinations.h"
#include "vm/machine/interpreter.h"
#include "vm/machine/loading.h"

namespace ingot::vm {

VirtualMachine::VirtualMachine(Executable executable, VirtualMachineOptions options) {
  runtime::require_cpu_features(executable.program().cpu_features, executable.program().target);
  std::unique_ptr<runtime::Device> device = is_for_cuda(executable.program())
                                                ? runtime::make_cuda_device(options.gpu, options.replay)
                                            : options.lender ? runtime::make_cpu_device(options.lender)
                                                             : runtime::make_cpu_device(options.threads);
  interpreter_ = std::make_unique<Interpreter>(std::move(executable), std::move(device), std::move(options));
}

VirtualMachine::VirtualMachine(VirtualMachine&&) noexcept = default;
VirtualMachine& VirtualMachine::operator=(VirtualMachine&&) noexcept = default;
VirtualMachine::~VirtualMachine() = default;

Outputs VirtualMachine::run(const Inputs& inputs, std::string_view function) {
  const Signature& signature = executable().signature(function);
  const std::span<const Tensor> results = run_positional(order_inputs(signature, inputs), function);
  std::vector<Outputs::Entry> entries;
  entries.reserve(results.size());
  for (size_t index = 0; index < results.size(); ++index) {
    entries.emplace_back(signature.outputs[index].name, results[index]);
  }
  interpreter_->drop_results();
  return Outputs(std::move(entries));
}

std::span<const Tensor> VirtualMachine::run_positional(std::span<const Tensor> inputs,
                                                       std::string_view function) {
  const Function& entry = executable().function(function);
  check_inputs(entry.signature, inputs);
  return interpreter_->run(entry, inputs);
}

void VirtualMachine::run_into(std::span<const Tensor> inputs, std::span<const Tensor> outputs,
                              std::string_view function) {
  const Function& entry = executable().function(function);
  check_inputs(entry.signature, inputs);
  check_destinations(entry.signature, inputs, outputs);
  interpreter_->run(entry, inputs, outputs);
}

std::span<const Tensor> VirtualMachine::run_placed(std::span<const Tensor> inputs, const PlaceOutput& place,
                                                   std::string_view function) {
  const Function& entry = executable().function(function);
  check_inputs(entry.signature, inputs);
  return interpreter_->run(entry, inputs, {}, location().is_host() ? &place : nullptr);
}

void VirtualMachine::cancel() noexcept { interpreter_->set_cancelled(true); }
void VirtualMachine::resume() noexcept { interpreter_->set_cancelled(false); }

void VirtualMachine::set_timing(bool enabled) { interpreter_->set_timing(enabled); }
std::span<const LaunchTiming> VirtualMachine::timings() const { return interpreter_->timings(); }
void VirtualMachine::set_observer(Observer* observer) { interpreter_->set_observer(observer); }
size_t VirtualMachine::working_bytes() const { return interpreter_->working_bytes(); }
std::optional<double> VirtualMachine::device_seconds() const { return interpreter_->device_seconds(); }
Location VirtualMachine::location() const { return interpreter_->device().location(); }
const Executable& VirtualMachine::executable() const { return interpreter_->executable(); }
int VirtualMachine::threads() const { return interpreter_->device().threads(); }

}  // namespace ingot::vm
