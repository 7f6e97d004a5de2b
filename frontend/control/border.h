#pragma once

#include "frontend/datum.h"

namespace ingot::frontend {

/// How a datum leaves a branch, or passes from one iteration to the next. The graph IR lets only tensors of
/// one rank do that. So a sequence crosses packed, and a tensor of several ranks as a vector of its elements
/// and another of its rank and extents.
class Border {
 public:
  /// `outside` is the builder that receives. The datum is the first of those that may cross.
  Border(const Builder& outside, const Datum& datum);

  /// Allows for another. True if that changes what `send` and `receive` do.
  /// Throws Error if it is of another kind.
  bool admit(const Datum& datum);
  bool has_one_rank() const { return kind_.sequence || outline_.shapes.size() == 1; }
  const Outline& outline() const { return outline_; }

  /// Appends the tensors that stand for an admitted datum.
  void send(Builder& builder, const Datum& datum, std::vector<Value>& tensors) const;
  /// The reverse, which takes them off the front.
  Datum receive(Builder& builder, std::span<const Value>& tensors) const;

 private:
  const Builder* outside_;
  Datum kind_;
  Outline outline_;
};

}  // namespace ingot::frontend
