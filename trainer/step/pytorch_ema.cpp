#include "shardwave/trainer/step/pytorch_ema.h"

#include <fmt/core.h>

#include <algorithm>
#include <regex>

#include "shardwave/dataio/core/error.h"

namespace shardwave {
namespace {

/// Where the name within the average starts. 0 for a name outside all averages.
std::size_t end_of_ema_key(const std::string& name) {
  constexpr std::size_t kLongestKey = 200;
  static const std::regex key(R"(^(?:.*\.)?(?:ema|ema_\w+|\w+_ema)\.(?:\d+\.(?=_extra_state|step$))?)");
  std::smatch found;
  const std::string start = name.substr(0, kLongestKey);
  return start.find("ema") != std::string::npos && std::regex_search(start, found, key) ? found.length() : 0;
}

}  // namespace

PytorchEma::PytorchEma(WeightsFile& file) : path_(file.path) {
  const auto note_updates = [&](const std::string& name) {
    const std::size_t end = end_of_ema_key(name);
    if (end == 0 || (name.substr(end) != "step" && name.substr(end) != "_extra_state.step")) return;
    updates_ = std::llround(file.number(name).value_or(0));
  };
  for (const auto& [name, value] : file.metadata) note_updates(name);
  for (const std::string& stored : file.order) note_updates(stored);
  std::erase_if(file.order, [&](const std::string& stored) {
    const std::string name = plain_name(stored);
    const std::size_t end = end_of_ema_key(name);
    if (end == 0) return false;
    const at::Tensor tensor = file.tensors.extract(stored).mapped();
    const std::string rest = name.substr(end);
    // ema-pytorch keeps its counters, and maybe the live model, beside the average.
    if (rest != "step" && rest != "initted" && !rest.starts_with("online_model."))
      averages_[name.substr(0, end)][rest] = tensor;
    return true;
  });
}

NamedTensors PytorchEma::average(std::size_t number, const WeightsMatch& match,
                                 const Parameters& parameters) const {
  const auto& [key, stored] = *std::next(averages_.begin(), static_cast<std::ptrdiff_t>(number));
  // It may be the average of one part of the model. That is the part with the most of its names.
  std::map<std::string, NamedTensors> by_part;
  for (const Parameters::Entry& entry : parameters.all()) {
    if (!match.stored_names.contains(entry.name)) continue;
    const std::string name = "." + plain_name(match.stored_names.at(entry.name));
    for (std::size_t dot = 0; dot != std::string::npos; dot = name.find('.', dot + 1)) {
      const auto found = stored.find(name.substr(dot + 1));
      if (found != stored.end() && found->second.sizes() == entry.tensor.sizes())
        by_part[name.substr(0, dot)][entry.name] = found->second;
    }
  }
  if (by_part.empty()) {
    throw DataError(
        {.file = path_},
        fmt::format("its EMA has other names than its weights, such as '{}{}'", key, stored.begin()->first),
        "save it as a state dict of the model, or go on without it with ema.kind=none");
  }
  NamedTensors tensors =
      std::ranges::max_element(by_part, {}, [](const auto& part) { return part.second.size(); })->second;
  for (const Parameters::Entry& entry : parameters.all()) {
    if (!entry.is_trained || !tensors.contains(entry.name))
      tensors[entry.name] = entry.tensor.detach().clone();
  }
  return tensors;
}

}  // namespace shardwave
