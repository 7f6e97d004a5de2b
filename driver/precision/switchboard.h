#pragma once

// A model whose layers each have a kernel in every precision. One more input says which to launch, so trying
// a choice takes a run and no compiling.

#include "driver/precision/calibration.h"
#include "driver/precision/samples.h"

namespace ingot::driver {

/// Compiles the model, with a change after its passes.
using CompileEdited = std::function<vm::Executable(const CompileOptions&, const Edit&)>;

/// A precision for each layer.
using Choice = std::vector<graph::Precision>;

class Switchboard {
 public:
  Switchboard(const CompileOptions& options, const CompileEdited& compile, const Calibrator& calibrator);

  /// In the order of the model.
  const std::vector<LayerName>& layers() const { return layers_; }

  vm::Outputs run(const Choice& choice, const Sample& sample);

  /// What each layer takes in a run with this precision for all. Nothing for a layer that does not have it.
  std::vector<std::optional<double>> time_layers(graph::Precision precision, const Sample& sample);

  /// The change that gives the model one choice for good.
  Edit fixing(const Choice& choice) const;

 private:
  graph::Function add_switches(graph::Function function);

  const Calibrator& calibrator_;
  std::vector<LayerName> layers_;
  std::map<LayerName, size_t> positions_;
  std::optional<VirtualMachine> machine_;
};

}  // namespace ingot::driver
