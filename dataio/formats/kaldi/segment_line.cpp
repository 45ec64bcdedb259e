#include "shardwave/dataio/formats/kaldi/segment_line.h"

#include <fmt/core.h>

#include <cmath>
#include <optional>
#include <vector>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/labels/keyed_lines.h"
#include "shardwave/dataio/table/fields.h"

namespace shardwave {

double seconds_in_cell(std::string_view cell, const Place& place) {
  const std::optional<double> seconds = has_ambiguous_comma(cell) ? std::nullopt : parse_local_number(cell);
  if (seconds && std::isfinite(*seconds)) return *seconds;
  throw DataError(place, fmt::format("'{}' is no number of seconds", excerpt(cell)),
                  "write it with a decimal point");
}

Json segment_in(std::string_view id, std::string_view rest, const Place& place) {
  const std::vector<std::string_view> cells = cells_of(rest, kBlanks, 4);
  if (cells.size() < 3)
    throw DataError(place, "is no segment", "write an utterance, a recording, a start and an end");
  const double start = seconds_in_cell(cells[1], place);
  Json fields{{"id", id}, {"recording", cells[0]}, {"start", start}};
  // -1 is the end of the recording.
  if (const double end = seconds_in_cell(cells[2], place); end != -1) fields["end"] = end;
  if (cells.size() == 3) return fields;
  if (cells[3].size() != 1 || cells[3][0] < '0' || cells[3][0] > '9')
    throw DataError(place, fmt::format("'{}' is no channel", excerpt(cells[3])), "write a number from 0");
  fields["channel"] = cells[3][0] - '0';
  return fields;
}

}  // namespace shardwave
