#pragma once

// An operator says what is computed. An algorithm is another definition of the same result, which suits a
// target, together with the schedule for its stages.

#include <functional>
#include <unordered_set>

#include "plan/contraction.h"
#include "plan/planner.h"

namespace ingot::plan {

class Tiling;

/// What the planner must know of an algorithm to run it in the same tiles as others.
struct Tileable {
  /// The reduction that the result takes one for one.
  StageRef sum;
  /// The axis of the result along which it can be cut into strips, and what their length should be a multiple
  /// of.
  Var strip_axis;
  int64_t strip_step = 1;
  /// For a product: what a tile's columns must be a multiple of, and the bytes of weights that each column
  /// reads.
  int64_t panel = 0;
  int64_t column_bytes = 0;
};

/// An algorithm whose stages have been defined.
struct Algorithm {
  /// For reports, such as "gemm".
  std::string name;
  /// The last stage, which takes the epilogue.
  StageRef result;
  /// The stages that it leaves alone go to the rules. So do all, if it is null.
  std::function<void(Planner&, Tiling&)> schedule;
  std::optional<Tileable> tileable;
  /// What the kernel is called, if not after the operator.
  std::string kernel_name;
  /// What it rounds the operands of its products to.
  Precision precision = Precision::Float32;
};

/// What the algorithms of one kernel share.
class KernelContext {
 public:
  virtual ~KernelContext() = default;
  virtual const Target& target() const = 0;
  /// Their names start with "algorithm.", which tells the tuner that they change the program.
  virtual Knobs& knobs() = 0;
  /// Whether a condition on sizes holds. If only a run can tell, the kernel is built for both answers, and
  /// the VM launches the version that applies.
  virtual bool specialize(const Expr& condition) = 0;
  virtual bool has_versions() const = 0;
  virtual bool is_constant(const Value& value) const = 0;
  /// Makes a tensor one more input of the kernel.
  virtual Buffer add_constant(const Tensor& data) = 0;
  /// A name that no other stage of an algorithm in the kernel has.
  virtual std::string unique(const std::string& name) = 0;

  /// By their first axes.
  std::unordered_set<Var> run_time_stages;
};

inline bool is_algorithm_knob(const std::string& name) { return name.starts_with("algorithm."); }

/// The definition of one node, as an algorithm writes it.
class Draft {
 public:
  using Element = std::function<Expr(const Indices&)>;

  Draft(const Node& node, Definition& definition, KernelContext& kernel);

  /// Whether an extent is at most `most`, in the version at hand.
  bool is_few(const Expr& extent, int64_t most) const;
  /// Whether all that it reads are inputs that are known at compile time.
  bool is_constant(const Expr& expr) const;
  /// Whether it loads 16-bit floats. An input that is stated to be such may be held in f32.
  bool loads_short_floats(const Expr& expr) const;

  /// A stage that is never inlined. If it reads only constants, it is computed at compile time.
  StageRef store(const std::string& name, const Shape& shape, const Element& element);
  /// The same for one that packs or pads, and so reads each element of its source about once.
  StageRef copy(const std::string& name, const Shape& shape, const Element& element);
  StageRef reduce(const std::string& name, const Shape& shape, Reducer reducer, const Shape& extents,
                  const std::function<Guarded(const Indices&, const Indices&)>& term);
  /// The same for one that is computed at compile time if it reads only constants.
  StageRef summarize(const std::string& name, const Shape& shape, Reducer reducer, const Shape& extents,
                     const std::function<Guarded(const Indices&, const Indices&)>& term);
  /// Keeps a stage from being computed at compile time, since its result is larger than what it reads.
  void keep_for_run_time(const StageRef& stage) { kernel.run_time_stages.insert(stage.spatial.front()); }
  /// The handle of the stage that was defined last.
  StageRef latest() const { return StageRef(to_block(definition.latest())); }
  /// Ends with the operator's own last stage, run over `domain`. `point` gives the values of the axes of the
  /// operator's sum there, and `sum` that element.
  StageRef finish(const Shape& domain, const std::function<Substitution(const Indices&)>& point,
                  const Element& sum);
  /// The same over the shape of the contraction.
  StageRef finish(const Element& sum);

  const Node& node;
  Definition& definition;
  KernelContext& kernel;
  const Target& target;
  /// The operator's own definition.
  Definition plain;
  /// Set if that is one contraction, and a stage that takes its sums one for one.
  std::optional<Contraction> contraction;

 private:
  Value value_of(const Buffer& buffer) const;
};

/// Defines the node by the first algorithm that takes it, or else by its operator's own definition.
std::optional<Algorithm> choose_algorithm(Draft& draft);

}  // namespace ingot::plan
