#include "codegen/digest.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/BLAKE3.h>

namespace ingot::codegen {

std::string digest(std::span<const std::byte> bytes) {
  const llvm::ArrayRef data(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  return llvm::toHex(llvm::BLAKE3::hash(data), /*LowerCase=*/true);
}

}  // namespace ingot::codegen
