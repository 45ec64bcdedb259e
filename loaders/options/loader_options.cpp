#include "shardwave/loaders/options/loader_options.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "shardwave/dataio/arrays/cast.h"
#include "shardwave/dataio/core/byte_size.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"

namespace shardwave {
namespace {

template <class Options, class Visit>
void for_each_option(Options& options, const Visit& visit) {
  visit("split", options.split);
  visit("root", options.root);
  visit("columns", options.columns);
  visit("batch_size", options.batch_size);
  visit("global_batch_size", options.global_batch_size);
  visit("seed", options.seed);
  visit("crops_per_row", options.crops_per_row);
  visit("seconds", options.seconds);
  visit("sample_rate", options.sample_rate);
  visit("channels", options.channels);
  visit("resampler", options.resampler);
  visit("cache_dir", options.cache_dir);
  visit("cache_limit", options.cache_limit);
  visit("rank", options.rank);
  visit("world_size", options.world_size);
  visit("threads", options.threads);
  visit("io_threads", options.io_threads);
  visit("prefetch_batches", options.prefetch_batches);
  visit("where", options.where);
  visit("min_seconds", options.min_seconds);
  visit("max_seconds", options.max_seconds);
  visit("exclude", options.exclude);
  visit("shuffle", options.shuffle);
  visit("replacement", options.replacement);
  visit("by_duration", options.by_duration);
  visit("evaluate", options.evaluate);
  visit("endless", options.endless);
  visit("epoch_steps", options.epoch_steps);
  visit("batch_seconds", options.batch_seconds);
  visit("global_batch_seconds", options.global_batch_seconds);
  visit("batch_multiple", options.batch_multiple);
  visit("bucket_padding", options.bucket_padding);
  visit("frames", options.frames);
  visit("whole_columns", options.whole_columns);
  visit("layout", options.layout);
  visit("dtypes", options.dtypes);
  visit("text_fields", options.text_fields);
  visit("number_fields", options.number_fields);
  visit("speeds", options.speeds);
  visit("silence_db", options.silence_db);
  visit("peak_db", options.peak_db);
  visit("loudness_lufs", options.loudness_lufs);
  visit("gain_db", options.gain_db);
  visit("polarity_probability", options.polarity_probability);
  visit("channel_swap_probability", options.channel_swap_probability);
  visit("on_bad_row", options.on_bad_row);
  visit("bad_row_budget", options.bad_row_budget);
  visit("bad_row_log", options.bad_row_log);
  visit("check_finite", options.check_finite);
  visit("stall_seconds", options.stall_seconds);
  visit("timeout_seconds", options.timeout_seconds);
}

std::vector<std::string> names_of(Shuffle /*kind*/) { return {"lanes", "uniform", "none"}; }
std::vector<std::string> names_of(Layout /*kind*/) { return {"stored", "time_first", "time_last"}; }
std::vector<std::string> names_of(OnBadRow /*kind*/) { return {"fail", "substitute"}; }
std::vector<std::string> names_of(ResamplerKind /*kind*/) {
  return {std::string(name_of(ResamplerKind::kAuto)), std::string(name_of(ResamplerKind::kLibsamplerate))};
}

/// Reads one option's value into a member of any type.
class OptionReader {
 public:
  explicit OptionReader(std::string_view name) : name_(name) {}

  void read(const Json& value, bool& out) const {
    out = checked<bool>(value, value.is_boolean(), "true or false");
  }
  void read(const Json& value, double& out) const {
    out = checked<double>(value, value.is_number(), "a number");
  }
  void read(const Json& value, std::string& out) const { out = text_in(value); }
  void read(const Json& value, std::filesystem::path& out) const {
    out = checked<std::string>(
        value, value.is_string(),
        name_ == "exclude" ? "the path of a list of rows, or call exclude_rows()" : "a path");
  }

  template <std::integral Whole>
  void read(const Json& value, Whole& out) const {
    if (name_ == "cache_limit" && !value.is_number_integer()) {
      out = static_cast<Whole>(parse_bytes(value.is_string() ? text_in(value) : to_text(value), name_));
      return;
    }
    const bool fits = value.is_number_unsigned()
                          ? std::in_range<Whole>(value.get<std::uint64_t>())
                          : value.is_number_integer() && std::in_range<Whole>(value.get<std::int64_t>());
    out = checked<Whole>(value, fits,
                         value.is_number_integer() ? "a number within its range" : "a whole number");
  }

  template <class Kind>
    requires std::is_enum_v<Kind>
  void read(const Json& value, Kind& out) const {
    const std::vector<std::string> names = names_of(out);
    const auto name =
        checked<std::string>(value, value.is_string(), fmt::format("one of '{}'", fmt::join(names, "', '")));
    const auto found = std::ranges::find(names, name);
    if (found == names.end())
      throw UsageError({}, fmt::format("{} cannot be '{}'", name_, name), suggest(name, names));
    out = static_cast<Kind>(found - names.begin());
  }

  template <class Value>
  void read(const Json& value, std::optional<Value>& out) const {
    read(value, out.emplace());
  }

  template <class Value>
  void read(const Json& value, std::vector<Value>& out) const {
    for (const Json& item : value.is_array() ? value : Json::array({value})) read(item, out.emplace_back());
  }

  void read(const Json& value, std::pair<double, double>& out) const {
    expect(value, value.is_array() && value.size() == 2, "two numbers, the least and the most");
    read(value[0], out.first);
    read(value[1], out.second);
  }

  void read(const Json& value, std::map<std::string, DType>& out) const {
    expect(value, value.is_object(), "a type for each name");
    for (const auto& [key, type] : value.items()) out[key] = parse_dtype(text_in(type));
  }

 private:
  void expect(const Json& value, bool is_right, std::string_view kind) const {
    if (is_right) return;
    throw UsageError({}, fmt::format("{} cannot be {}", name_, excerpt(to_text(value))),
                     fmt::format("give {}", kind));
  }

  template <class Value>
  Value checked(const Json& value, bool is_right, std::string_view kind) const {
    expect(value, is_right, kind);
    return value.get<Value>();
  }

  std::string text_in(const Json& value) const {
    return checked<std::string>(value, value.is_string(), "text");
  }

  std::string_view name_;
};

template <class Value>
Json json_of(const Value& value) {
  if constexpr (std::is_enum_v<Value>) {
    return names_of(value).at(static_cast<std::size_t>(value));
  } else {
    return value;
  }
}

template <class Value>
Json json_of(const std::optional<Value>& value) {
  return value ? json_of(*value) : Json();
}

Json json_of(const std::filesystem::path& path) { return path.empty() ? Json() : Json(path.native()); }

Json json_of(const std::map<std::string, DType>& dtypes) {
  Json object = Json::object();
  for (const auto& [name, dtype] : dtypes) object[name] = name_of(dtype);
  return object;
}

}  // namespace

LoaderOptions loader_options_from(const Json& object) {
  if (!object.is_object())
    throw UsageError({}, "the loader's options are not an object", "give them by name");
  LoaderOptions options;
  std::vector<std::string> known;
  for_each_option(options, [&](const char* name, auto& member) {
    known.emplace_back(name);
    if (const auto given = object.find(name); given != object.end() && !given->is_null())
      OptionReader(name).read(*given, member);
  });
  for (const auto& [name, value] : object.items()) {
    if (std::ranges::count(known, name) == 0)
      throw UsageError({}, fmt::format("the loader has no option '{}'", name), suggest(name, known));
  }
  return options;
}

Json to_json(const LoaderOptions& options) {
  Json object;
  for_each_option(options, [&](const char* name, const auto& member) { object[name] = json_of(member); });
  return object;
}

}  // namespace shardwave
