#pragma once

#include <map>
#include <mutex>

#include "driver/session/held_model.h"
#include "provider/call.h"
#include "provider/compiler.h"

namespace ingot::provider {

/// Nodes that the provider has taken. A call whose inputs do not fit the types that were foreseen compiles a
/// variant, and what does not compile is run by ONNX Runtime after all.
class Partition final : public Runner {
 public:
  /// What the session lends it.
  struct Host {
    const Ort::SessionOptions& options;
    const Log& log;
  };

  /// It keeps nothing that the model borrows. `are_inputs_checked` says that ONNX Runtime holds the inputs to
  /// their declared ranks and sizes, as it does the user's own.
  Partition(std::string name, const frontend::OnnxModel& model, bool are_inputs_checked, Compiler compiler,
            Host host);

  void run(Call& call) override;

 private:
  /// Each input's rank and then its extents.
  using Shapes = std::vector<int64_t>;

  /// Null if it does not compile, or cannot run here.
  std::unique_ptr<Runner> try_compiling(const frontend::OnnxModel& model) const;
  std::vector<driver::InputVariant> candidates_for(std::span<const Tensor> inputs) const;
  /// The variant's own, or else ONNX Runtime's.
  Runner& runner_for(const driver::InputVariant& inputs);
  /// Tries the variants that might suit a call, and returns what ran it.
  Runner& run_candidates(Call& call);

  std::string name_;
  driver::InputVariant declared_;
  Compiler compiler_;
  Host host_;
  /// Only if a call may need more than the declared variant.
  std::optional<driver::HeldModel> held_;

  std::mutex compiling_;
  /// By the types of their inputs. Null for one that does not compile.
  std::map<std::string, std::unique_ptr<Runner>> variants_;
  std::unique_ptr<Runner> fallback_;

  std::mutex choosing_;
  std::map<Shapes, Runner*> choices_;
};

}  // namespace ingot::provider
