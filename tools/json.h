#pragma once

#include <string>

#include "tools/session.h"
#include "vm/profile.h"

// What --json prints: one object and a newline. Together here, since the JSON library is slow to compile.

namespace ingot::frontend {
struct ModelSummary;
}

namespace ingot::tools {

std::string to_json(const vm::Latency& latency, const Session& session);
std::string to_json(const vm::Profile& profile);
std::string to_json(const vm::Program& program);
std::string to_json(const frontend::ModelSummary& model);

}  // namespace ingot::tools
