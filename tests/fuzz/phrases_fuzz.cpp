#include <cmath>
#include <cstdint>
#include <string>

#include "shardwave/dataio/columns/name_pattern.h"
#include "shardwave/dataio/core/byte_size.h"
#include "shardwave/dataio/formats/tar/path_patterns.h"
#include "shardwave/dataio/metas/derived_metas.h"
#include "shardwave/dataio/metas/time_names.h"
#include "shardwave/dataio/remote/answers.h"
#include "shardwave/dataio/remote/asked_wait.h"
#include "shardwave/dataio/table/fields.h"
#include "shardwave/sharder/launchers/slurm.h"

namespace shardwave {
namespace {

/// The first line is the pattern, and the rest the value of the field `a`.
void name_a_file(const std::string& text) {
  const std::size_t end = text.find('\n');
  const auto metas = one_field_metas([](std::uint64_t) { return "metas"; }, 1, 0, "a",
                                     [&](std::uint64_t) { return text.substr(end + 1); });
  const NamePattern pattern(text.substr(0, end));
  pattern.check_fields(*metas);
  pattern.file_of(*metas, 0);
}

void read_headers(const std::string& text) {
  for (const char* name : {"retry-after", "ratelimit", "ratelimit-reset", "x-ratelimit-reset"}) {
    if (!(asked_wait_s({.status = 429, .headers = {{name, text}}}) >= 0)) __builtin_trap();
    if (!(spent_quota_wait_s({.status = 200, .headers = {{name, text}}}) >= 0)) __builtin_trap();
  }
  const HttpResponse part{.status = 206, .headers = {{"content-range", "bytes " + text}}};
  const Extent extent = extent_of(part, {"https", "host", "/file"}, 1, 8);
  if (extent.start > 1) __builtin_trap();
}

void read_phrase(std::uint8_t kind, const std::string& text) {
  switch (kind % 7) {
    case 0:
      name_a_file(text);
      break;
    case 1:
      expand_braces(text);
      break;
    case 2:
      parse_bytes(text, "a size");
      break;
    case 3:
      if (std::isnan(parse_clock(text).value_or(0))) __builtin_trap();
      parse_local_number(text);
      is_date(text);
      static_cast<void>(TimeName(text));
      break;
    case 4:
      read_headers(text);
      break;
    case 5:
      if (percent_decoded(percent_encoded(text, "/")) != text) __builtin_trap();
      parse_url("https://" + text);
      break;
    default:
      first_node_of(text);
  }
}

}  // namespace
}  // namespace shardwave

// The short texts that users and servers write. The first byte chooses the parser.
// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's entry point.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size == 0) return 0;
  try {
    shardwave::read_phrase(data[0], std::string(data + 1, data + size));
  } catch (const shardwave::Error&) {
    return 0;
  }
  return 0;
}
