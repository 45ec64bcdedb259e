#include <fmt/core.h>

#include "shardwave/dataio/core/text.h"
#include "shardwave/sharder/prepare/steps.h"

namespace shardwave {

Json rejection(const SourceSplit& split, std::uint64_t row, const char* reason, const std::string& detail) {
  return {{"split", split.dataset().split()},
          {"row", row},
          {"metas", split.dataset().metas().row(row)},
          {"reason", reason},
          {"detail", valid_utf8(detail)}};
}

Json reject_bad_row(const SourceSplit& split, std::uint64_t row, const DataError& fault) {
  Place place = fault.place();
  if (place.file.empty()) place = split.dataset().metas().place(row);
  place.row = row;
  if (split.options().on_bad_row == BadRowAction::kFail)
    throw DataError(place, fault.finding(), fault.remedy() + ", or pass " + option("on_bad_row", "skip"));
  split.options().source.observer.warn(fmt::format("skipped {}: {}", to_string(place), fault.finding()));
  Json line = rejection(split, row, "bad", fault.finding());
  line["file"] = valid_utf8(place.file);
  return line;
}

}  // namespace shardwave
