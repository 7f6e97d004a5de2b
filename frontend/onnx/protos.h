#pragma once

// Conversions from Protobuf messages, for the files of this folder alone.

#include <onnx/onnx_pb.h>

#include <limits>
#include <memory>
#include <string>

#include "frontend/onnx/model.h"
#include "frontend/onnx/storage.h"

namespace ingot::frontend {

/// Protobuf counts a message's bytes in an int.
inline constexpr size_t kLongestMessage = std::numeric_limits<int>::max();

/// What a message was read from.
struct Source {
  /// Keeps the message alive, so that tensors can point into it.
  std::shared_ptr<const void> owner;
  /// The whole of an external data file, given its location. Null if there can be none.
  std::function<Bytes(const std::string& location)> open_external;
  /// What its sparse tensors have been filled in to so far.
  std::shared_ptr<size_t> sparse_bytes = std::make_shared<size_t>(0);
};

/// A Source for a message that was read from the file at `path`.
Source file_source(const std::string& path, std::shared_ptr<const void> owner);
/// The part of a data file that a tensor names. `expected` is its length, unless the tensor gives one.
Bytes external_bytes(const onnx::TensorProto& proto, const Source& source, size_t expected);

/// Parses all of `bytes`. False if they are not such a message.
bool parse(std::span<const std::byte> bytes, google::protobuf::MessageLite& message);

/// Throws an Error that says what the bytes are instead. `path` is where they came from, or null.
std::shared_ptr<const onnx::ModelProto> parse_model(std::span<const std::byte> bytes,
                                                    const std::string* path);

OnnxType decode_type(const onnx::TypeProto& proto);
std::vector<OnnxParameter> decode_inputs(const onnx::GraphProto& proto);
std::vector<OnnxParameter> decode_outputs(const onnx::GraphProto& proto);

/// Large tensors share the memory of the message or of the external file.
Tensor decode_tensor(const onnx::TensorProto& proto, const Source& source);
Tensor decode_tensor(const onnx::SparseTensorProto& proto, const Source& source);
onnx::TensorProto encode_tensor(const Tensor& tensor);

/// It leaves out the names of dimensions.
onnx::TypeProto encode_type(const OnnxType& type);
/// The node with these attributes in place of its own.
onnx::NodeProto encode_node(const OnnxNode& node, const Attributes& attributes);

Attribute decode_attribute(const onnx::AttributeProto& proto, const Source& source);
OnnxFunction decode_function(const onnx::FunctionProto& proto, const Source& source);

}  // namespace ingot::frontend
