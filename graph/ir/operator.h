#pragma once

#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "graph/ir/graph.h"
#include "tir/ir/stmt.h"

namespace ingot::graph {

using tir::Buffer;
using Indices = std::vector<Expr>;

enum class Reducer : uint8_t { Sum, Product, Min, Max, Combiner };

/// How several values are reduced together, where each step of one depends on the others: a peak and a total
/// relative to it, or a count, a mean and a variance.
struct Combiner {
  /// The values before any term.
  std::vector<Expr> identities;
  /// From the values so far and those of one more term. They are updated in order, so none may use the old
  /// value of one before it.
  std::function<std::vector<Expr>(const std::vector<Expr>& values, const std::vector<Expr>& term)> combine;
};

/// One step of a compute definition: for every point of the axes at which `condition` holds,
/// `output[indices]` is set to `value`, or with a reducer is combined with it.
struct Stage {
  Buffer output;
  /// The spatial axes, then any reduce axes.
  std::vector<tir::Axis> axes;
  /// The spatial axes themselves, unless the stage scatters.
  Indices indices;
  Expr condition;
  Expr value;
  std::optional<Reducer> reducer;
  /// Set for that reducer. The first axis then counts the values that are reduced together.
  std::shared_ptr<const Combiner> combiner;
  /// Where set, it stands for all of the above but the axes: it is run for each of their points.
  tir::Stmt procedure;
  tir::Annotations annotations;
  /// Whether it stores a short float as such even where rounding is skipped.
  bool keeps_dtype = false;
  /// How often a map would count as evaluated for each of its elements, if it were written out in this stage.
  /// Zero leaves that to the numbers of their points.
  double reads_per_element = 0;
};

/// A value, and the condition under which it counts.
struct Guarded {
  Guarded(Expr value, Expr condition = {}) : value(std::move(value)), condition(std::move(condition)) {}
  Expr value;
  Expr condition;
};

/// What a stage that scatters writes, and where.
struct Placed {
  Indices indices;
  Expr value;
  Expr condition;
};

/// A condition on sizes. Each `{}` in the message stands for the next of `values`.
struct Requirement {
  Expr condition;
  std::string message;
  std::vector<Expr> values;
};

/// What an operator computes, as stages over symbolic buffers. The types of its outputs, how it fuses, its
/// constant folding and its code are all derived from this.
class Definition {
 public:
  /// `name_size` lets legalization give a short name to an extent with a long formula.
  explicit Definition(std::vector<Buffer> inputs, std::function<Expr(const Expr&)> name_size = nullptr);

  const std::vector<Buffer>& inputs() const { return inputs_; }
  const Buffer& input(size_t index) const { return inputs_.at(index); }

  /// Simplifies an extent. Pass a derived extent through this before using it in an index.
  Expr size(const Expr& extent) const;

  /// Makes `result[i] = element(i)`.
  Buffer compute(std::string name, const Shape& shape, const std::function<Expr(const Indices&)>& element);
  /// Makes `result[i]` the combination of `term(i, r)` over all `r` within `extents`.
  Buffer reduce(std::string name, const Shape& shape, Reducer reducer, const Shape& extents,
                const std::function<Guarded(const Indices&, const Indices&)>& term);
  /// Makes `result[n, i]` the nth of the values that `term(i, r)` combine to, over all `r` within `extents`.
  Buffer reduce(std::string name, const Shape& shape, Combiner combiner, const Shape& extents,
                const std::function<std::vector<Expr>(const Indices&, const Indices&)>& term);
  /// Makes a buffer whose elements are each written exactly once, by some point of `domain`.
  Buffer scatter(std::string name, const Shape& shape, const Shape& domain,
                 const std::function<Placed(const Indices&)>& element);

  /// For operators that fit none of the above, such as sorting: `buffer` makes an uninitialised buffer, and
  /// `procedure` runs loop-level code for every point of `domain`. The points may run in parallel, so they
  /// must not touch what another writes. Procedures are never fused or rescheduled.
  Buffer buffer(std::string name, DType dtype, const Shape& shape);
  void procedure(std::string name, const Shape& domain, const std::function<tir::Stmt(const Indices&)>& body);

  Stage& latest() { return stages_.back(); }
  /// Puts other buffers in the place of some, and these stages in the place of all.
  void replace(const std::unordered_map<Buffer, Buffer>& buffers, std::vector<Stage> stages);
  /// Declares the next output, which must be a buffer made here.
  void output(const Buffer& buffer);

  /// Throws Error if the condition is known to be false. If it is not known either way, it is checked on
  /// every run.
  void require(const Expr& condition, std::string message, std::vector<Expr> values = {});
  /// An index that comes from data. If it is outside [0, extent), the run fails with the message.
  Expr checked(const Expr& index, const Expr& extent, std::string message);

  const std::vector<Stage>& stages() const { return stages_; }
  const std::vector<Buffer>& outputs() const { return outputs_; }
  /// Every buffer made here, outputs included.
  const std::vector<Buffer>& buffers() const { return buffers_; }
  const std::vector<Requirement>& requirements() const { return requirements_; }
  /// The message of the CheckedIndex with code n is at n - 1.
  const std::vector<std::string>& failures() const { return failures_; }

 private:
  Indices add_axes(Stage& stage, const Shape& extents, tir::AxisKind kind) const;

  std::vector<Buffer> inputs_;
  std::function<Expr(const Expr&)> name_size_;
  std::vector<Stage> stages_;
  std::vector<Buffer> buffers_;
  std::vector<Buffer> outputs_;
  std::vector<Requirement> requirements_;
  std::vector<std::string> failures_;
};

/// An operator with its attributes. Passes match those that have a class of their own; the others are
/// made from a lambda by `Builder::define`.
class Operator {
 public:
  virtual ~Operator() = default;

  virtual std::string name() const = 0;
  /// For the printer, such as "axis=1".
  virtual std::string attributes() const { return ""; }
  /// Checks the inputs, throwing Error, and says what the outputs are.
  virtual void define(Definition& definition) const = 0;
  /// Where that walks through a whole tensor in order: the same outputs from steps whose points each do
  /// little. That is more work, and pays only with thousands of threads. Returns false if there is no such
  /// form.
  virtual bool define_in_parallel(Definition&) const { return false; }

  /// Whether the VM carries it out rather than a kernel. Such a node has no compute definition, and is never
  /// fused, folded or merged with another.
  virtual bool is_instruction() const { return false; }
  /// Whether it must stay even if nothing uses its outputs.
  virtual bool has_effect() const { return false; }
};

/// Runs an operator's definition on buffers of these values' types.
Definition define(const Operator& op, const std::vector<Value>& inputs);
/// The same for a node, which may skip rounding.
Definition define(const Node& node);
/// Runs that of `op`, which is the node's operator or another way to compute it, on the definition's buffers.
void define(const Node& node, const Operator& op, Definition& definition);

/// The type in which sums of `dtype` are kept: f32 for the 16-bit floats.
DType accumulator_of(DType dtype);
/// Casts to that type.
Expr widen(const Expr& value);

}  // namespace ingot::graph
