#include "shardwave/trainer/step/weights.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "shardwave/dataio/arrays/array_file.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/trainer/nn/arrays.h"

namespace shardwave {
namespace {

std::string text_of(const Scalar& scalar) {
  return std::visit([](const auto& value) { return fmt::format("{}", value); }, scalar);
}

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  for (std::size_t at = text.find(from); at != std::string::npos; at = text.find(from, at))
    text.replace(at, from.size(), to);
}

std::string plain_name(const std::string& stored) {
  std::string name = "." + stored;
  replace_all(name, ".module.", ".");
  replace_all(name, "._orig_mod.", ".");
  replace_all(name, ".parametrizations.weight.original0", ".weight_g");
  replace_all(name, ".parametrizations.weight.original1", ".weight_v");
  return name.substr(1);
}

NamedTensors tensors_below(const WeightsFile& file, const std::string& prefix) {
  NamedTensors found;
  for (const auto& [stored, tensor] : file.tensors) {
    const std::string name = plain_name(stored);
    if (name.starts_with(prefix)) found.emplace(name.substr(prefix.size()), tensor);
  }
  return found;
}

/// The top of the file, then its parts down to the second level.
std::vector<std::string> prefixes_in(const WeightsFile& file) {
  std::vector<std::string> prefixes{""};
  std::set<std::string> seen;
  for (const std::string& stored : file.order) {
    const std::string name = plain_name(stored);
    std::size_t dot = name.find('.');
    for (int level = 0; level < 2 && dot != std::string::npos; ++level, dot = name.find('.', dot + 1)) {
      if (seen.insert(name.substr(0, dot + 1)).second) prefixes.push_back(name.substr(0, dot + 1));
    }
  }
  return prefixes;
}

void restore_weight_norm(NamedTensors& tensors, const Parameters& parameters) {
  for (const Parameters::Entry& entry : parameters.all()) {
    if (!entry.name.ends_with("weight_v") || tensors.contains(entry.name)) continue;
    const std::string plain = entry.name.substr(0, entry.name.size() - 2);
    const auto folded = tensors.extract(plain);
    if (folded.empty()) continue;
    const at::Tensor weight = folded.mapped().to(at::kFloat);
    tensors[plain + "_v"] = weight;
    if (weight.dim() > 0) tensors[plain + "_g"] = at::norm_except_dim(weight, 2, 0);
  }
}

std::int64_t count_fitting(const NamedTensors& tensors, const Parameters& parameters) {
  return std::ranges::count_if(parameters.all(), [&](const Parameters::Entry& entry) {
    const auto found = tensors.find(entry.name);
    return found != tensors.end() && found->second.sizes() == entry.tensor.sizes();
  });
}

/// Empty unless the optimiser below `prefix` has moments of the right shape for each of `names`.
NamedTensors moments_below(const WeightsFile& file, const std::string& prefix,
                           const std::vector<std::string>& names, const NamedTensors& weights) {
  NamedTensors state;
  for (std::size_t i = 0; i < names.size(); ++i) {
    for (const char* moment : {"exp_avg", "exp_avg_sq"}) {
      const auto found = file.tensors.find(fmt::format("{}state.{}.{}", prefix, i, moment));
      if (found == file.tensors.end() || found->second.sizes() != weights.at(names[i]).sizes()) return {};
      state[fmt::format("{}.{}", names[i], moment)] = found->second;
    }
  }
  const std::string step = prefix + "state.0.step";
  if (file.tensors.contains(step)) {
    state["step"] = file.tensors.at(step).reshape({});
  } else if (file.metadata.contains(step)) {
    state["step"] = at::scalar_tensor(parse_number(file.metadata.at(step)).value_or(0), at::kDouble);
  }
  return state;
}

void add(WeightsFile& file, const std::string& name, const Array& array) {
  if (array.dtype() == DType::kComplex64 || array.dtype() == DType::kComplex128) return;
  file.tensors.emplace(name, tensor_of(array));
  file.order.push_back(name);
}

}  // namespace

WeightsFile read_weights(const SafetensorsFile& stored) {
  WeightsFile file{.path = stored.path(), .metadata = stored.metadata()};
  for (const std::string& name : stored.names()) add(file, name, stored.read(name));
  return file;
}

WeightsFile read_weights(const std::filesystem::path& path) {
  if (is_safetensors(path)) return read_weights(SafetensorsFile(path));
  WeightsFile file{.path = path};
  const ArrayFile stored(open_file(path));
  for (const ArrayEntry& entry : stored.arrays()) add(file, entry.name, stored.read(entry));
  for (const auto& [name, scalar] : stored.scalars()) file.metadata.emplace(name, text_of(scalar));
  return file;
}

WeightsMatch load_weights(const WeightsFile& file, const Parameters& parameters,
                          const std::function<void(NamedTensors&)>& adapt, const std::string& key) {
  const at::NoGradGuard no_grad;
  WeightsMatch match;
  NamedTensors best;
  std::int64_t most = -1;
  for (const std::string& prefix : key.empty() ? prefixes_in(file) : std::vector{key + "."}) {
    NamedTensors tensors = tensors_below(file, prefix);
    if (adapt) adapt(tensors);
    restore_weight_norm(tensors, parameters);
    const std::int64_t fitting = count_fitting(tensors, parameters);
    if (fitting <= most) continue;
    most = fitting;
    best = std::move(tensors);
    match.prefix = prefix;
  }
  for (const Parameters::Entry& entry : parameters.all()) {
    const auto found = best.extract(entry.name);
    if (found.empty()) {
      match.skipped.push_back(fmt::format("'{}' is missing", entry.name));
    } else if (found.mapped().sizes() != entry.tensor.sizes()) {
      match.skipped.push_back(fmt::format("'{}' is {}, but the model's is {}", entry.name,
                                          c10::str(found.mapped().sizes()), c10::str(entry.tensor.sizes())));
    } else {
      entry.tensor.copy_(found.mapped());
      if (!entry.tensor.isfinite().all().item<bool>())
        throw DataError({.file = file.path},
                        fmt::format("tensor '{}' has values that are not finite", entry.name),
                        "use weights from before the run diverged");
      ++match.loaded;
    }
  }
  for (const auto& [name, tensor] : best) match.skipped.push_back(fmt::format("the model has no '{}'", name));
  return match;
}

void require_all(const WeightsMatch& match, const std::filesystem::path& file, const std::string& remedy) {
  if (match.skipped.empty()) return;
  constexpr std::size_t kShown = 3;
  std::string findings;
  for (std::size_t i = 0; i < std::min(kShown, match.skipped.size()); ++i)
    findings += (i > 0 ? ", " : "") + match.skipped[i];
  if (match.skipped.size() > kShown) findings += fmt::format(", and {} more", match.skipped.size() - kShown);
  throw DataError({.file = file}, "the weights do not fit the model: " + findings, remedy);
}

NamedTensors pytorch_optimizer_state(const WeightsFile& file, const WeightsMatch& match,
                                     const Parameters& parameters) {
  // PyTorch numbers the parameters of one group in the order in which a state dict lists them.
  const std::set<std::string> trained(parameters.names().begin(), parameters.names().end());
  std::vector<std::string> names;
  for (const std::string& stored : file.order) {
    const std::string name = plain_name(stored);
    if (name.starts_with(match.prefix) && trained.contains(name.substr(match.prefix.size())))
      names.push_back(name.substr(match.prefix.size()));
  }
  const NamedTensors weights = tensors_below(file, match.prefix);
  constexpr std::string_view kFirstMoment = "state.0.exp_avg";
  for (const std::string& stored : file.order) {
    if (names.size() != trained.size() || !stored.ends_with(kFirstMoment)) continue;
    const std::string prefix = stored.substr(0, stored.size() - kFirstMoment.size());
    if (file.metadata.contains(prefix + "param_groups.1.lr")) continue;
    NamedTensors state = moments_below(file, prefix, names, weights);
    if (state.contains("step")) return state;
  }
  throw DataError({.file = file.path},
                  "holds no AdamW state, in one parameter group, for exactly these weights",
                  "set train.init_optimizer=false");
}

NamedArrays without_weight_norm(NamedArrays arrays) {
  NamedArrays plain;
  for (const auto& [name, direction] : arrays) {
    if (!name.ends_with("weight_v")) continue;
    const std::string weight = name.substr(0, name.size() - 2);
    plain.emplace(weight,
                  array_of(at::_weight_norm(tensor_of(direction), tensor_of(arrays.at(weight + "_g")), 0)));
  }
  for (const auto& [weight, array] : plain) {
    arrays.erase(weight + "_g");
    arrays.erase(weight + "_v");
  }
  arrays.merge(plain);
  return arrays;
}

}  // namespace shardwave
