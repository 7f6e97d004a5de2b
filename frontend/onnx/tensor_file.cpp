#include "frontend/tensor_file.h"

#include "frontend/onnx/protos.h"
#include "runtime/io/atomic_file.h"
#include "runtime/io/foreign_file.h"
#include "runtime/io/mapped_file.h"

namespace ingot::frontend {

Tensor read_tensor_file(const std::string& path) {
  const runtime::MappedFile file(path);
  const auto proto = std::make_shared<onnx::TensorProto>();
  if (!parse(file.bytes(), *proto) || !proto->has_data_type()) {
    const std::optional<std::string> kind = runtime::describe_foreign_file(file.text());
    throw Error(R"("{}" is not an ONNX tensor file{})", path, kind ? ": " + *kind : "");
  }
  try {
    return decode_tensor(*proto, file_source(path, proto));
  } catch (const Error& error) {
    throw Error(R"(cannot read the tensor in "{}": {})", path, error.what());
  }
}

void write_tensor_file(const std::string& path, const Tensor& tensor, const std::string& name) {
  onnx::TensorProto proto = encode_tensor(tensor);
  if (!name.empty()) proto.set_name(name);
  if (proto.ByteSizeLong() > kLongestMessage) {
    throw Error(R"(cannot write "{}": {} is past Protobuf's limit of 2 GB)", path, tensor.type_name());
  }
  runtime::write_file(path, proto.SerializeAsString());
}

}  // namespace ingot::frontend
