#pragma once

// EPContext nodes, by which a model holds or names the artifacts of its partitions.

#include "provider/settings.h"

namespace ingot::provider {

/// Whether it is one that this provider wrote.
bool is_context_node(Ort::ConstNode node);

/// The node that stands for a fused one, whose inputs and outputs are the executable's. Unless the artifact
/// is embedded, this writes it beside the model that will have the node. `model` is the source's path, or
/// empty.
Ort::Node write_context_node(Ort::ConstNode fused, const Executable& executable,
                             const std::filesystem::path& model, const Settings& settings);

/// `model` is the path of the one that has the node, or empty.
Executable read_context_node(Ort::ConstNode node, const std::filesystem::path& model,
                             const Settings& settings);

}  // namespace ingot::provider
