#include "shardwave/trainer/coding/shared_models.h"

#include <map>

#include "shardwave/trainer/coding/trained_codec.h"

namespace shardwave {
namespace {

template <class Model>
std::map<std::string, Model>& opened_models() {
  // CUDA may be gone before a static is destroyed.
  static auto& models = *new std::map<std::string, Model>;
  return models;
}

}  // namespace

TrainedCodec shared_codec(const ModelName& name) {
  std::map<std::string, TrainedCodec>& codecs = opened_models<TrainedCodec>();
  if (!codecs.contains(name.text)) codecs.emplace(name.text, TrainedCodec::named(name));
  return codecs.at(name.text);
}

TextEncoder shared_text_encoder(const ModelName& name) {
  return opened_models<TextEncoder>().try_emplace(name.text, name).first->second;
}

void take_shared_codecs_off_device() {
  for (const auto& [name, codec] : opened_models<TrainedCodec>()) codec.leave_device();
}

void forget_shared_models() {
  opened_models<TrainedCodec>().clear();
  opened_models<TextEncoder>().clear();
}

}  // namespace shardwave
