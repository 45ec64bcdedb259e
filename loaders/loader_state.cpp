#include "shardwave/loaders/loader_state.h"

#include <fmt/core.h>

#include <set>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/json.h"

namespace shardwave {
namespace {

constexpr const char* kFormat = "shardwave-loader-state";
constexpr int kVersion = 1;
constexpr const char* kName = "loader state";

[[noreturn]] void throw_damaged(std::string_view key) {
  throw DataError({.file = kName}, fmt::format("'{}' is missing or out of range", key),
                  "pass what state_dict() returned, unchanged");
}

const Json& member(const Json& object, const std::string& key) {
  if (!object.contains(key)) throw_damaged(key);
  return object[key];
}

std::int64_t count_in(const Json& object, const char* key, std::int64_t least, std::int64_t most) {
  const Json& value = member(object, key);
  if (!value.is_number_integer() || value.get<std::int64_t>() < least || value.get<std::int64_t>() > most)
    throw_damaged(key);
  return value;
}

}  // namespace

Json to_state(const LoaderPosition& position, const LoaderSettings& settings) {
  const AudioTarget& audio = settings.crops.cropped.audio;
  const auto or_null = [](const auto& value) { return value ? Json(*value) : Json(); };
  std::set<std::string> columns;
  for (const auto& column : settings.crops.cropped.columns) columns.insert(column->form().name);
  return {{"format", kFormat},
          {"version", kVersion},
          {"step", position.step},
          {"at_epoch_end", position.at_epoch_end},
          {"data", {{"rows", settings.rows}, {"identity", to_hex(settings.data_identity)}}},
          {"settings",
           {{"global_batch_size", settings.global_batch_size},
            {"seed", settings.seed},
            {"crops_per_row", settings.order.crops_per_row},
            {"columns", columns},
            {"sample_rate", or_null(audio.sample_rate)},
            {"seconds", or_null(settings.seconds)},
            {"channels", or_null(audio.channels)},
            {"resampler", name_of(audio.resampler)}}},
          {"order",
           {{"version", kOrderVersion},
            {"block_rows", settings.order.block_rows},
            {"window_blocks", settings.order.window_blocks}}}};
}

RestoredState from_state(const Json& state, const LoaderSettings& settings) {
  check_format(state, kFormat, kVersion, kName);
  const Json own = to_state({}, settings);
  const Json& data = member(state, "data");
  if (member(data, "identity") != own["data"]["identity"]) {
    throw UsageError({.file = kName},
                     fmt::format("was saved with other data ({} rows then, {} now)",
                                 to_text(member(data, "rows")), settings.rows),
                     "open the same dataset, or start afresh");
  }
  for (const auto& [key, value] : own["settings"].items()) {
    const Json& saved = member(member(state, "settings"), key);
    if (saved != value) {
      throw UsageError({.file = kName},
                       fmt::format("was saved with {} {}, not {}", key, to_text(saved), to_text(value)),
                       fmt::format("pass {}={}", key, to_text(saved)));
    }
  }
  const Json& order = member(state, "order");
  if (count_in(order, "version", 1, kLastStep) > kOrderVersion) {
    throw DataError({.file = kName}, "uses a newer order than this shardwave knows", "upgrade shardwave");
  }
  RestoredState restored{.position = {.step = count_in(state, "step", 0, kLastStep),
                                      .at_epoch_end = member(state, "at_epoch_end") == true},
                         .order = settings.order};
  restored.order.block_rows = static_cast<std::uint64_t>(count_in(order, "block_rows", 1, 1 << 30));
  restored.order.window_blocks = static_cast<std::uint64_t>(count_in(order, "window_blocks", 1, 1 << 30));
  return restored;
}

}  // namespace shardwave
