#include "shardwave/sharder/python/model_name.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <filesystem>

#include "shardwave/dataio/arrays/array_file.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/io/paths.h"

namespace shardwave {
namespace {

/// Only the autoencoders of stable-audio-tools have it.
constexpr std::string_view kOobleckTensor = "decoder.layers.0.bias";

bool holds_oobleck(const std::string& path) {
  const ByteSourcePtr file = open_file(path);
  const std::string head = file->read_text(0, std::min<std::uint64_t>(file->size(), 64));
  if (is_array_file(head)) {
    return std::ranges::any_of(ArrayFile(file).arrays(),
                               [](const ArrayEntry& entry) { return entry.name.ends_with(kOobleckTensor); });
  }
  // Safetensors: the length of a JSON object, and then that.
  constexpr std::uint64_t kLongestHeader = 100'000'000;
  std::uint64_t size = 0;
  if (head.size() <= sizeof size || head[sizeof size] != '{') return false;
  std::memcpy(&size, head.data(), sizeof size);
  return size <= std::min(kLongestHeader, file->size() - sizeof size) &&
         file->read_text(sizeof size, size).find(kOobleckTensor) != std::string::npos;
}

}  // namespace

bool ModelName::is_path() const { return !names_code() && !lower_case(text).starts_with("hf://"); }

bool ModelName::is_pretrained() const {
  if (!is_path()) return true;
  const std::filesystem::path path = text;
  std::error_code unreadable;
  if (std::filesystem::is_regular_file(path, unreadable)) return holds_oobleck(text);
  const auto has = [&](const char* name) { return std::filesystem::exists(path / name, unreadable); };
  return !has("run.json") && !has("checkpoints") &&
         (has("config.json") || has("vae/config.json") || has("model_config.json"));
}

void ModelName::require_found() const {
  std::error_code failure;
  if (!is_path() || is_url(text) || std::filesystem::exists(text, failure) || failure) return;
  throw IoError({.file = text}, "cannot open: No such file or directory",
                "check the path, or write hf://OWNER/NAME for a model on the hub or python:MODULE:FUNCTION "
                "for your own");
}

std::string Maker::phrase(std::string_view role) const {
  return fmt::format("of the {} {}{}{}", role, to_hex(checksum), origin.empty() ? "" : " from ", origin);
}

std::optional<Maker> Maker::in(const std::string& made_by, std::string_view role) {
  constexpr std::size_t kDigits = 16;
  const std::string lead = fmt::format("of the {} ", role);
  const std::size_t start = made_by.find(lead);
  if (start == std::string::npos || made_by.size() < start + lead.size() + kDigits) return std::nullopt;
  std::string_view rest = std::string_view(made_by).substr(start + lead.size());
  Maker maker;
  const char* const digits = std::to_address(rest.begin());
  if (std::from_chars(digits, digits + kDigits, maker.checksum, 16).ptr != digits + kDigits)
    return std::nullopt;
  rest.remove_prefix(kDigits);
  for (const char* ending : {", computed in ", ", fitted on up to "})
    rest = rest.substr(0, rest.rfind(ending));
  constexpr std::string_view kFrom = " from ";
  if (rest.starts_with(kFrom)) maker.origin = rest.substr(kFrom.size());
  return maker;
}

}  // namespace shardwave
