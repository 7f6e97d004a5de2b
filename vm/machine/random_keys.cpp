#include "vm/machine/random_keys.h"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "runtime/core/error.h"
#include "vm/artifact/checksum.h"

namespace ingot::vm {

int64_t RandomKeys::next_unseeded() {
  if (seed_) return static_cast<int64_t>(combine_hashes(std::array{*seed_, unseeded_count_++}));
  // The system is asked each time, since a fork or a snapshot would copy any state that we kept.
  int64_t key = 0;
  if (getentropy(&key, sizeof key) != 0)
    throw Error("the system gives no random numbers: {}", std::strerror(errno));
  return key;
}

}  // namespace ingot::vm
