#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "vm/virtual_machine.h"

namespace ingot::runtime {
class Device;
}

namespace ingot::vm {

/// The compiler adds this entry point to a decoder. It takes buffers with room to spare in place of the past
/// keys and values, and gives only the new ones, under the names of the inputs that they extend.
inline constexpr std::string_view kCachedFunction = "cached";

/// The keys and values of a decoder's tokens so far. It feeds each `present` output to the `past` input that
/// it extends, and grows in place, so a step copies only its own tokens.
///
///     KeyValueCache cache(executable);
///     Tensor logits = cache.run(machine, {{"input_ids", prompt}, {"attention_mask", mask}})["logits"];
///
/// A machine may serve any number of caches in turn. A cache takes one call at a time, and lies where its
/// last machine runs.
class KeyValueCache {
 public:
  /// It starts empty, and sets aside room for `capacity` tokens in its first run. Throws an Error unless the
  /// model has an output that is an input, [batch, heads, tokens, size], with more tokens.
  explicit KeyValueCache(Executable executable, int64_t capacity = 0);
  KeyValueCache(KeyValueCache&&) = default;
  KeyValueCache& operator=(KeyValueCache&&) = default;

  /// The model's inputs and outputs, without those that the cache takes care of.
  const Signature& signature() const { return signature_; }

  /// Runs the model on the tokens so far and these inputs, and keeps the new tokens. If it throws, the cache
  /// is as it was. An empty cache takes its batch size from the inputs.
  Outputs run(VirtualMachine& machine, const Inputs& inputs);

  int64_t length() const { return length_; }
  /// Forgets all but the first tokens, as when a guess at the next ones was wrong.
  void truncate(int64_t length);

  /// A copy of the contents on the host, as the inputs of an ordinary run. It has no entries until the shapes
  /// are known.
  Inputs tensors() const;
  /// The reverse. With both, a caller can save a prompt's cache, or reorder the beams of a search.
  void assign(const Inputs& tensors);

 private:
  struct Entry {
    size_t input;
    size_t output;
    /// If not, one run computes it whole, as the first step of a merged encoder-decoder export does.
    bool grows;
  };

  const Parameter& parameter_of(const Entry& entry) const;
  void move_to(Location location);
  std::vector<Tensor> empty_buffers(const Inputs& inputs) const;
  std::vector<Tensor> arguments(const Inputs& inputs, const std::vector<Tensor>& buffers) const;
  void append(std::vector<Tensor> buffers, const std::vector<Tensor>& tokens, int64_t start,
              std::span<const int64_t> positions = {});

  Executable executable_;
  Signature signature_;
  std::vector<Entry> entries_;
  int64_t least_capacity_;
  /// Copies tokens, where the buffers lie.
  std::shared_ptr<runtime::Device> device_;
  /// One for each entry, or none.
  std::vector<Tensor> buffers_;
  int64_t length_ = 0;
};

}  // namespace ingot::vm

namespace ingot {
using vm::KeyValueCache;
}
