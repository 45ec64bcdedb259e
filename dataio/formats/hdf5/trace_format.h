#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "shardwave/dataio/formats/hdf5/hdf5_file.h"
#include "shardwave/dataio/table/metas.h"

namespace shardwave {

struct TraceFacts {
  std::string name;
  /// A letter for each stored channel. Empty if nothing states them.
  std::string components;
  /// 0 if nothing states it.
  double rate_hz = 0;
};

/// SeisBench's conventions: the group data_format speaks for all traces, and the metas overrule it for one.
class TraceFormat {
 public:
  /// `all` has the rows of every split, so that they agree on components().
  TraceFormat(const Hdf5File& file, const Metas& all);

  /// Empty if the file does not say.
  std::optional<bool> channels_last() const { return channels_last_; }
  /// Those that any trace has: first in the order of data_format, then as they appear.
  const std::string& components() const { return components_; }

  /// `metas` are some of all. Throws DataError for a row that makes no sense.
  TraceFacts facts(const Metas& metas, std::uint64_t row) const;

 private:
  std::string components_in(const Json& value) const;

  std::vector<std::string> fields_;
  std::optional<bool> channels_last_;
  std::string usual_components_;
  std::string components_;
  double usual_rate_hz_ = 0;
};

}  // namespace shardwave
