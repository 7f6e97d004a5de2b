#include "driver/session/partitions.h"

#include <algorithm>
#include <limits>
#include <set>
#include <unordered_map>

#include "frontend/operators/custom.h"
#include "frontend/support.h"
#include "frontend/survey.h"

namespace ingot::driver {
namespace {

using frontend::OnnxGraph;
using frontend::OnnxModel;
using frontend::OnnxNode;
using frontend::OnnxType;

/// A partition pays for its call once it fuses so many nodes, or has so many weights to lay out.
constexpr size_t kNodesThatPay = 4;
constexpr int64_t kWeightsThatPay = 1024;

/// Stands for the producer of a graph's input, and for the consumer of its output.
constexpr size_t kOutside = std::numeric_limits<size_t>::max();

struct Edge {
  size_t producer;
  size_t consumer;
  std::string value;
};

bool draws_random_numbers(const OnnxNode& node) {
  static const std::set<std::string> always{"Bernoulli",        "Multinomial",   "RandomNormal",
                                            "RandomNormalLike", "RandomUniform", "RandomUniformLike"};
  constexpr size_t kTrainingMode = 2;
  const bool may_train = node.inputs.size() > kTrainingMode && !node.inputs[kTrainingMode].empty();
  return always.contains(node.qualified_type()) || (node.qualified_type() == "Dropout" && may_train);
}

/// Whether the host and Ingot lay such a value out in the same way.
bool is_plain_tensor(const OnnxType& type) {
  if (type.is_sequence || type.is_optional || type.key_type != 0) return false;
  try {
    return bits_of(type.dtype()) >= 8 || type.dtype() == DType::Bool;
  } catch (const Error&) {
    return false;  // Ingot has no such dtype.
  }
}

int64_t elements_in(const frontend::Attribute& attribute) {
  if (const auto* tensor = std::get_if<frontend::StoredTensor>(&attribute)) return (*tensor)().size();
  if (const auto* numbers = std::get_if<std::vector<double>>(&attribute)) return std::ssize(*numbers);
  if (const auto* integers = std::get_if<std::vector<int64_t>>(&attribute)) return std::ssize(*integers);
  return 0;
}

class Partitioner {
 public:
  Partitioner(const OnnxModel& model, const PartitionOptions& options)
      : model_(model), nodes_(model.graph.nodes), options_(options), result_{.left = options.left} {
    for (const auto& [name, tensor] : model.graph.initializers) constants_.emplace(name, &tensor);
    connect();
  }

  Partitioning run() {
    for (size_t node = 0; node < nodes_.size(); ++node) {
      if (const std::string reason = reason_to_leave(nodes_[node], model_.opsets); !reason.empty())
        result_.left.emplace(node, reason);
    }
    if (result_.left.size() < nodes_.size()) try_importing();
    std::vector<int> stages = find_stages();
    while (leave_ends_of_bad_edges(stages)) stages = find_stages();

    std::map<int, std::vector<size_t>> groups;
    for (size_t node = 0; node < nodes_.size(); ++node) {
      if (is_taken(node)) groups[stages[node]].push_back(node);
    }
    std::set<int> stages_with_outputs;
    for (const Edge& edge : edges_) {
      if (is_taken(edge.producer) && crosses(edge, stages)) stages_with_outputs.insert(stages[edge.producer]);
    }
    for (auto& [stage, group] : groups) {
      const bool is_sliver = !options_.takes_slivers && group.size() < nodes_.size() && !pays(group);
      const char* reason = !stages_with_outputs.contains(stage) ? "nothing uses its result"
                           : is_sliver ? "too little work lies around it to gain anything"
                                       : nullptr;
      if (reason == nullptr) {
        result_.partitions.push_back(std::move(group));
      } else {
        for (const size_t node : group) result_.left.emplace(node, reason);
      }
    }
    return std::move(result_);
  }

 private:
  bool is_taken(size_t node) const { return node != kOutside && !result_.left.contains(node); }

  bool crosses(const Edge& edge, const std::vector<int>& stages) const {
    return !is_taken(edge.producer) || !is_taken(edge.consumer) ||
           stages[edge.producer] != stages[edge.consumer];
  }

  /// The edges come in the order of their consumers.
  void connect() {
    std::unordered_map<std::string_view, size_t> producers;
    for (const frontend::OnnxParameter& input : model_.graph.inputs) {
      producers.emplace(input.name, kOutside);
      result_.types.emplace(input.name, input.type);
    }
    const auto add_edge = [&](std::string_view value, size_t consumer) {
      if (const auto found = producers.find(value); found != producers.end() && !value.empty())
        edges_.push_back({found->second, consumer, std::string(value)});
    };
    for (size_t node = 0; node < nodes_.size(); ++node) {
      for (const std::string_view value : frontend::names_read(nodes_[node])) add_edge(value, node);
      for (size_t index = 0; index < nodes_[node].outputs.size(); ++index) {
        producers.emplace(nodes_[node].outputs[index], node);
        result_.types.emplace(nodes_[node].outputs[index], nodes_[node].declared_types.at(index));
      }
    }
    for (const frontend::OnnxParameter& output : model_.graph.outputs) add_edge(output.name, kOutside);
  }

  void try_importing() {
    std::set<std::string> seen;
    const auto note_type = [&](const std::string& name, const OnnxType& found) {
      OnnxType& type = result_.types.at(name);
      if (!is_plain_tensor(type)) return;
      const bool is_first = seen.insert(name).second;
      type.shape =
          is_first || (type.shape && type.shape->size() == found.shape->size()) ? found.shape : std::nullopt;
    };
    const frontend::Support support = frontend::query_support(model_, {.on_value = note_type});
    std::unordered_map<std::string_view, size_t> positions;
    for (size_t node = 0; node < nodes_.size(); ++node) positions.emplace(nodes_[node].name, node);
    const auto leave = [&](const frontend::NodeVerdict& verdict) {
      const std::string inner = fmt::format(R"(its body has node "{}": )", verdict.node.name);
      result_.left.emplace(positions.at(verdict.outermost),
                           (verdict.node.name == verdict.outermost ? "" : inner) + verdict.reason);
    };
    std::ranges::for_each(support.refused, leave);
    if (!options_.may_compile_late) std::ranges::for_each(support.unchecked, leave);
  }

  /// A path passes to a later stage wherever it goes from a node that is taken to one that is not. So the
  /// taken nodes of one stage can run as one, and no fewer stages would do. Each of them then moves as late
  /// as it can, so that a weight is dequantized, say, where it is used.
  std::vector<int> find_stages() const {
    std::vector<int> stages(nodes_.size());
    const auto gap = [&](const Edge& edge) {
      return is_taken(edge.producer) && !is_taken(edge.consumer) ? 1 : 0;
    };
    const auto is_inner = [](const Edge& edge) {
      return edge.producer != kOutside && edge.consumer != kOutside;
    };
    std::vector<std::vector<const Edge*>> uses(nodes_.size());
    for (const Edge& edge : edges_) {
      if (!is_inner(edge)) continue;
      stages[edge.consumer] = std::max(stages[edge.consumer], stages[edge.producer] + gap(edge));
      uses[edge.producer].push_back(&edge);
    }
    for (size_t node = nodes_.size(); node-- > 0;) {
      if (!is_taken(node) || uses[node].empty()) continue;
      stages[node] = std::numeric_limits<int>::max();
      for (const Edge* edge : uses[node])
        stages[node] = std::min(stages[node], stages[edge->consumer] - gap(*edge));
    }
    return stages;
  }

  /// Leaves the nodes between which a value would cross that cannot, and says whether there were any.
  bool leave_ends_of_bad_edges(const std::vector<int>& stages) {
    const size_t before = result_.left.size();
    std::set<std::pair<int, std::string_view>> operands;
    for (size_t node = 0; node < nodes_.size() && !options_.may_capture; ++node) {
      for (const std::string& name : nodes_[node].inputs) {
        if (is_taken(node)) operands.emplace(stages[node], name);
      }
    }
    const auto check = [&](const Edge& edge) {
      if (!crosses(edge, stages)) return;
      const OnnxType& type = result_.types.at(edge.value);
      const bool is_plain = is_plain_tensor(type);
      const auto leave = [&](size_t node, const char* why) {
        if (is_taken(node))
          result_.left.emplace(node, fmt::format(R"("{}" is {}, {})", edge.value, to_string(type), why));
      };
      if (!is_plain) {
        for (const size_t node : {edge.producer, edge.consumer})
          leave(node, "which cannot pass between the runtimes");
      } else if (!type.shape && !options_.may_compile_late) {
        leave(edge.consumer, "whose rank is not known");
      } else if (!options_.may_capture && is_taken(edge.consumer) &&
                 !operands.contains({stages[edge.consumer], edge.value})) {
        leave(edge.consumer, "which only its body reads, and so the host would not pass");
      }
    };
    // Both ways, so that a whole chain of such values goes at once.
    std::for_each(edges_.begin(), edges_.end(), check);
    std::for_each(edges_.rbegin(), edges_.rend(), check);
    return result_.left.size() > before;
  }

  bool pays(const std::vector<size_t>& group) const {
    size_t nodes = 0;
    int64_t weights = 0;
    for (const size_t position : group) {
      const OnnxNode& node = nodes_[position];
      if (!frontend::subgraphs_of(node).empty()) return true;
      for (const auto& [name, attribute] : node.attributes) weights += elements_in(attribute);
      for (const std::string& name : node.inputs) {
        if (constants_.contains(name)) weights += (*constants_.at(name))().size();
      }
      // Integers of 64 bits are mostly shapes, which cost the host next to nothing.
      const auto is_data = [](const OnnxType& type) {
        return is_plain_tensor(type) && type.dtype() != DType::I64;
      };
      if (std::ranges::any_of(node.declared_types, is_data)) ++nodes;
    }
    return nodes >= kNodesThatPay || weights >= kWeightsThatPay;
  }

  const OnnxModel& model_;
  const std::vector<OnnxNode>& nodes_;
  const PartitionOptions& options_;
  Partitioning result_;
  std::unordered_map<std::string_view, const frontend::StoredTensor*> constants_;
  std::vector<Edge> edges_;
};

}  // namespace

std::string reason_to_leave(const OnnxNode& node, const frontend::Opsets& opsets) {
  const std::string type = node.qualified_type();
  if (frontend::is_custom(type)) return "the host's own kernel decides what a custom operator means";
  if (!frontend::is_supported(node, opset_of(node, opsets))) return frontend::explain_missing(type);
  if (draws_random_numbers(node)) return "its random numbers must follow the host's seeds";
  for (const OnnxGraph* body : frontend::subgraphs_of(node)) {
    for (const OnnxNode& inner : body->nodes) {
      if (const std::string reason = reason_to_leave(inner, opsets); !reason.empty())
        return fmt::format(R"(its body has node "{}": {})", inner.name, reason);
    }
  }
  return "";
}

Partitioning partition_model(const OnnxModel& model, const PartitionOptions& options) {
  return Partitioner(model, options).run();
}

}  // namespace ingot::driver
