#pragma once

// Conversions from Protobuf messages, for the files of this folder alone.

#include <onnx/onnx_pb.h>

#include <memory>
#include <string>
#include <string_view>

#include "frontend/onnx/model.h"

namespace ingot::frontend {

/// What a message was read from.
struct Source {
  /// Keeps the message alive, so that tensors can point into it.
  std::shared_ptr<const void> owner;
  /// The whole of an external data file, given its location. Null if there can be none.
  std::function<Tensor(const std::string& location)> open_external;
};

/// A Source for a message that was read from the file at `path`.
Source file_source(const std::string& path, std::shared_ptr<const void> owner);

/// Parses all of `bytes`. False if they are not such a message.
bool parse(std::span<const std::byte> bytes, google::protobuf::MessageLite& message);

/// Throws an Error that says what the bytes are instead. `path` is where they came from, or null.
std::shared_ptr<const onnx::ModelProto> parse_model(std::span<const std::byte> bytes,
                                                    const std::string* path);

std::vector<OnnxParameter> decode_inputs(const onnx::GraphProto& proto);
std::vector<OnnxParameter> decode_outputs(const onnx::GraphProto& proto);

/// Large tensors share the memory of the message or of the external file.
Tensor decode_tensor(const onnx::TensorProto& proto, const Source& source);
Tensor decode_tensor(const onnx::SparseTensorProto& proto, const Source& source);

Attribute decode_attribute(const onnx::AttributeProto& proto, const Source& source);
OnnxFunction decode_function(const onnx::FunctionProto& proto, const Source& source);

}  // namespace ingot::frontend
