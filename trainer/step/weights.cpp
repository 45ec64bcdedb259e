#include "shardwave/trainer/step/weights.h"

#include <fmt/format.h>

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

void add(WeightsFile& file, const std::string& name, const Array& array) {
  if (array.dtype() == DType::kComplex64 || array.dtype() == DType::kComplex128) return;
  file.tensors.emplace(name, tensor_of(array));
  file.order.push_back(name);
}

}  // namespace

std::string plain_name(const std::string& stored) {
  std::string name = "." + stored;
  replace_all(name, ".module.", ".");
  replace_all(name, "._orig_mod.", ".");
  replace_all(name, ".parametrizations.weight.original0", ".weight_g");
  replace_all(name, ".parametrizations.weight.original1", ".weight_v");
  return name.substr(1);
}

std::optional<double> WeightsFile::number(const std::string& name) const {
  if (const auto text = metadata.find(name); text != metadata.end()) return parse_number(text->second);
  const auto tensor = tensors.find(name);
  if (tensor == tensors.end() || tensor->second.numel() != 1) return std::nullopt;
  return tensor->second.item<double>();
}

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
  std::map<const void*, std::string> stored_as;
  for (const auto& [name, tensor] : file.tensors) stored_as[tensor.unsafeGetTensorImpl()] = name;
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
      if (auto stored = stored_as.extract(found.mapped().unsafeGetTensorImpl()))
        match.stored_names[entry.name] = stored.mapped();
    }
  }
  for (const auto& [name, tensor] : best) match.skipped.push_back(fmt::format("the model has no '{}'", name));
  match.left_over = best.size();
  return match;
}

void require_all(const WeightsMatch& match, const std::filesystem::path& file, const std::string& remedy) {
  if (match.skipped.empty()) return;
  std::vector<std::string> shown;
  const std::span<const std::string> all = match.skipped;
  for (const std::span<const std::string> sort :
       {all.first(all.size() - match.left_over), all.last(match.left_over)}) {
    constexpr std::size_t kShown = 8;
    std::ranges::copy(sort.first(std::min(kShown, sort.size())), std::back_inserter(shown));
  }
  std::string findings = fmt::format("{}", fmt::join(shown, ", "));
  if (all.size() > shown.size()) findings += fmt::format(", and {} more", all.size() - shown.size());
  throw DataError({.file = file}, "the weights do not fit the model: " + findings, remedy);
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
