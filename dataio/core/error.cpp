#include "shardwave/dataio/core/error.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>
#include <utility>

#include "shardwave/dataio/core/secrets.h"
#include "shardwave/dataio/core/text.h"

namespace shardwave {
namespace {

std::string compose(const Place& place, std::string_view finding, std::string_view remedy) {
  const std::string where = without_secrets(to_string(place));
  return printable(fmt::format("{}{}{}{}{}", where, where.empty() ? "" : ": ", without_secrets(finding),
                               remedy.empty() ? "" : "; ", without_secrets(remedy)));
}

const char* remedy_for(int code) {
  switch (code) {
    case ENOENT:
    case ENOTDIR:
      return "check the path";
    case EACCES:
    case EPERM:
    case EROFS:
      return "check its permissions, or choose another place";
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
      return "free some space and run the same command again";
    case EMFILE:
      return "raise the limit on open files (ulimit -n)";
    case EISDIR:
      return "name a file, not a folder";
    case EEXIST:
      return "choose another name";
    default:
      return "check the storage and run the same command again";
  }
}

}  // namespace

std::string to_string(const Place& place) {
  std::string text = place.file;
  if (place.line) text += fmt::format(":{}", *place.line);
  if (place.row)
    text += text.empty() ? fmt::format("row {}", *place.row) : fmt::format(" (row {})", *place.row);
  return text;
}

Error::Error(Place place, const std::string& finding, const std::string& remedy)
    : std::runtime_error(compose(place, spelled(finding), spelled(remedy))),
      place_(std::move(place)),
      finding_(spelled(finding, &options_)),
      remedy_(spelled(remedy, &options_)) {
  for (std::string* text : {&place_.file, &finding_, &remedy_}) *text = without_secrets(*text);
}

void throw_system_error(std::string file, std::string_view action, int code) {
  constexpr std::array kTransient{EIO,       ESTALE,       ETIMEDOUT,  EAGAIN,       EBUSY,
                                  ENOMEM,    ENOTCONN,     ECONNRESET, ECONNABORTED, ESHUTDOWN,
                                  EHOSTDOWN, EHOSTUNREACH, ENETDOWN,   ENETUNREACH,  EREMOTEIO};
  const std::string finding = fmt::format("cannot {}: {}", action, std::generic_category().message(code));
  if (std::ranges::count(kTransient, code) > 0)
    throw TransientIoError({.file = std::move(file)}, finding, remedy_for(code));
  throw IoError({.file = std::move(file)}, finding, remedy_for(code));
}

}  // namespace shardwave
