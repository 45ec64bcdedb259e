#include "shardwave/trainer/coding/shared_codecs.h"

#include <map>

#include "shardwave/trainer/coding/trained_codec.h"

namespace shardwave {
namespace {

std::map<std::filesystem::path, TrainedCodec>& opened_codecs() {
  // CUDA may be gone before a static is destroyed.
  static auto& codecs = *new std::map<std::filesystem::path, TrainedCodec>;
  return codecs;
}

}  // namespace

TrainedCodec shared_codec(const std::filesystem::path& path) {
  return opened_codecs().try_emplace(path, path).first->second;
}

void take_shared_codecs_off_device() {
  for (const auto& [path, codec] : opened_codecs()) codec.leave_device();
}

void forget_shared_codecs() { opened_codecs().clear(); }

}  // namespace shardwave
