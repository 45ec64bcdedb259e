#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "shardwave/dataio/metas/time_names.h"
#include "shardwave/dataio/options/open_options.h"
#include "shardwave/dataio/table/metas.h"

// Chooses the fields that say where a row starts and ends.
namespace shardwave {

struct TimeField {
  std::string name;
  /// Empty if its name does not say.
  std::optional<TimeUnit> unit;
};

/// Each row uses the first of each list that it fills.
struct TimeFields {
  std::vector<TimeField> starts;
  std::vector<TimeField> durations;
  std::vector<TimeField> ends;
  /// Which counts in a row whose end and duration differ only by rounding.
  bool prefers_end = false;
};

/// How the times of a source are to be read.
struct TimeReading {
  /// As in OpenOptions.
  std::string time_unit;
  bool old_reading = false;
  /// Whether a field that looks like a time, and is not understood, is refused or passed over.
  bool refuses = false;
  /// Whether refusals name the keys of a dataset.json in place of options.
  bool is_described = false;
  /// If set, only these fields are used without being named.
  std::optional<std::vector<std::string>> among;

  /// The option(), or "offset_field": "none".
  std::string setting(std::string_view id, std::string_view value) const;
};

/// The refusal of a field that may be where rows start.
class UnreadStart : public UsageError {
 public:
  UnreadStart(const UsageError& refusal, std::string name) : UsageError(refusal), field(std::move(name)) {}

  std::string field;
};

/// For the rows of a source that is being opened.
TimeReading time_reading_of(const OpenOptions& options);

/// The fields that are `named`, and else those whose names and values say that they are times. Throws
/// UsageError, which names `file`.
TimeFields choose_time_fields(const Metas& metas, const std::string& file, const FieldNames& named,
                              const TimeReading& reading);

}  // namespace shardwave
