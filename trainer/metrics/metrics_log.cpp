#include "shardwave/trainer/metrics/metrics_log.h"

#include <fcntl.h>

#include "shardwave/dataio/core/json.h"

namespace shardwave {
namespace {

/// Where the last whole line of a step up to `step` ends. That line is left in `last`.
std::uint64_t end_of_step(const File& file, std::int64_t step, std::string& last) {
  std::string piece(std::size_t{1} << 16U, '\0');
  std::string line;
  std::uint64_t offset = 0;
  std::uint64_t end = 0;
  while (const std::size_t count = file.read_some(offset, std::as_writable_bytes(std::span(piece)))) {
    for (const char letter : std::string_view(piece).substr(0, count)) {
      ++offset;
      line += letter;
      if (letter != '\n') continue;
      const Json values = Json::parse(line, nullptr, /*allow_exceptions=*/false);
      if (values.contains("step") && values["step"] <= step) {
        end = offset;
        last = line;
      }
      line.clear();
    }
  }
  return end;
}

}  // namespace

MetricsLog::MetricsLog(FileSystem& fs, const std::filesystem::path& path,
                       std::optional<std::int64_t> resumed_step)
    : fs_(fs),
      file_(path, O_RDWR | O_CREAT),
      size_(resumed_step ? end_of_step(file_, *resumed_step, last_line_) : 0) {
  if (file_.stamp().size != size_) file_.truncate(size_);
}

void MetricsLog::append(const Json& line) {
  last_line_ = to_text(line) + "\n";
  fs_.write(file_, size_, bytes_of(last_line_));
  size_ += last_line_.size();
}

void MetricsLog::sync() { fs_.sync(file_); }

}  // namespace shardwave
