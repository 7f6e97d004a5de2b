#pragma once

#include <span>
#include <vector>

#include "vm/machine/output_pool.h"
#include "vm/machine/signature.h"

namespace ingot::vm {

/// Carries one function's inputs to the device that runs it, and its outputs back to the host. What is in the
/// right place already is not copied, so on a CPU this only checks.
class Transfers {
 public:
  /// The devices must outlive it. `host` allocates the outputs that come back, which all do but for
  /// those that `stay`.
  Transfers(const Signature& signature, runtime::Device& device, runtime::Device& host,
            std::vector<bool> stay);

  /// The inputs as kernels can read them. The span lasts until the next call.
  std::span<const Tensor> bring_in(std::span<const Tensor> inputs);
  /// Notes the caller's tensor for an output, or with null that there is none. Returns it if kernels can
  /// write straight into it.
  const Tensor* direct(size_t output, const Tensor* destination);
  /// Replaces each result that is wanted on the host with a copy there. Strings are always wanted there, and
  /// get text of their own, since theirs lasts only as long as the run.
  void take_out(std::span<Tensor> results);
  void release_memory();

 private:
  struct Output {
    OutputPool pool;
    bool is_fetched = false;
  };

  bool is_usable(const Tensor& tensor) const;
  void require_reachable(const Tensor& tensor, std::string_view role, const Parameter& parameter) const;

  const Signature& signature_;
  runtime::Device& device_;
  runtime::Device& host_;
  std::vector<bool> stay_;
  std::vector<OutputPool> input_pools_;
  std::vector<Tensor> inputs_;
  std::vector<Output> outputs_;
};

}  // namespace ingot::vm
