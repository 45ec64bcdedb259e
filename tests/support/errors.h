#pragma once

#include <string>

namespace shardwave::test {

/// The message of the `Fault` that `work` throws, or a note that it threw none.
template <class Fault, class Work>
std::string message_of(const Work& work) {
  try {
    work();
  } catch (const Fault& fault) {
    return fault.what();
  }
  return "(nothing was thrown)";
}

}  // namespace shardwave::test
