// The host function that counts the n-grams in rows of integers.

#include <algorithm>
#include <unordered_map>

#include "runtime/core/interruption.h"
#include "runtime/host/built_in.h"

namespace ingot::runtime {
namespace {

using Integers = std::vector<int64_t>;

/// The n-grams are a trie, so a search stops at the first token that none of them goes on with.
class NgramCounter {
 public:
  explicit NgramCounter(const HostAttributes& attributes)
      : width_(attributes.get<int64_t>("width")),
        most_skips_(attributes.get<int64_t>("most_skips")),
        is_binary_(attributes.get<int64_t>("binary") != 0) {
    std::span tokens(attributes.get<Integers>("tokens"));
    const auto& lengths = attributes.get<Integers>("lengths");
    const auto& columns = attributes.get<Integers>("columns");
    const auto& weights = attributes.get<std::vector<double>>("weights");
    if (columns.size() != lengths.size() || weights.size() != lengths.size())
      throw Error("each n-gram must have one length, one column and one weight");
    nodes_.reserve(2 * tokens.size());
    for (size_t index = 0; index < lengths.size(); ++index) {
      if (lengths[index] < 1 || lengths[index] > std::ssize(tokens) || columns[index] < 0 ||
          columns[index] >= width_)
        throw Error("n-gram {} has a length or a column that is out of range", index);
      Node& node = add(tokens.first(lengths[index]));
      if (node.column >= 0) throw Error("the pool holds one {}-gram twice", lengths[index]);
      node.column = columns[index];
      node.weight = static_cast<float>(weights[index]);
      tokens = tokens.subspan(lengths[index]);
    }
  }

  void operator()(HostFrame& frame) const {
    const Tensor& input = frame.input(0);
    if (input.shape().size() != 2) throw Error("it takes rows, not {}", input.type_name());
    const int64_t shape[] = {input.shape()[0], width_};
    const int64_t length = input.shape()[1];
    const std::span<const int64_t> tokens = input.values<const int64_t>();
    const std::span<float> counts = frame.output<float>(0, shape);
    for (int64_t row = 0; row < shape[0] && width_ > 0; ++row) {
      check_interruption();
      count(tokens.subspan(row * length, length), counts.subspan(row * width_, width_));
    }
  }

 private:
  static constexpr int64_t kRoot = 0;

  struct Edge {
    bool operator==(const Edge&) const = default;

    int64_t parent;
    int64_t token;
  };
  struct EdgeHash {
    size_t operator()(const Edge& edge) const noexcept {
      return static_cast<uint64_t>(edge.parent) * 0x9E3779B97F4A7C15 + static_cast<uint64_t>(edge.token);
    }
  };
  struct Node {
    int64_t number;
    /// Negative if it is only the start of longer n-grams.
    int64_t column = -1;
    float weight = 0;
    bool has_children = false;
  };

  Node& add(std::span<const int64_t> ngram) {
    const auto child = [this](int64_t parent, int64_t token) {
      return &nodes_.try_emplace({parent, token}, Node{std::ssize(nodes_) + 1}).first->second;
    };
    Node* node = child(kRoot, ngram[0]);
    for (const int64_t token : ngram.subspan(1)) {
      node->has_children = true;
      node = child(node->number, token);
    }
    return *node;
  }

  /// Follows one edge, and counts the n-gram that it leads to. Null unless a longer one may follow.
  const Node* visit(const Edge& edge, std::span<float> counts) const {
    const auto found = nodes_.find(edge);
    if (found == nodes_.end()) return nullptr;
    const Node& node = found->second;
    if (node.column >= 0) counts[node.column] = node.weight + (is_binary_ ? 0 : counts[node.column]);
    return node.has_children ? &node : nullptr;
  }

  void count(std::span<const int64_t> tokens, std::span<float> counts) const {
    std::ranges::fill(counts, 0);
    const int64_t length = std::ssize(tokens);
    for (int64_t start = 0; start < length; ++start) {
      const Node* const first = visit({kRoot, tokens[start]}, counts);
      for (int64_t step = 1; first != nullptr && step - 1 <= most_skips_ && start + step < length; ++step) {
        const Node* node = first;
        for (int64_t next = start + step; node != nullptr && next < length; next += step)
          node = visit({node->number, tokens[next]}, counts);
      }
    }
  }

  int64_t width_;
  int64_t most_skips_;
  bool is_binary_;
  std::unordered_map<Edge, Node, EdgeHash> nodes_;
};

}  // namespace

BoundHostFunction bind_count_ngrams(const HostAttributes& attributes) { return NgramCounter(attributes); }

}  // namespace ingot::runtime
