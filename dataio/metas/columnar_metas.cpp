#include "shardwave/dataio/metas/columnar_metas.h"

#include "shardwave/dataio/columnar/columnar_set.h"
#include "shardwave/dataio/columnar/either_format.h"
#include "shardwave/dataio/core/json.h"

namespace shardwave {
namespace {

class ColumnarMetas : public MetasFile {
 public:
  ColumnarMetas(const std::string& path, const OpenOptions& options)
      : set_(columnar::single_file(path), options) {}

  std::uint64_t rows() const override { return set_.rows(); }
  std::vector<FieldSummary> fields() const override { return set_.fields(); }
  Json row(std::uint64_t row) const override { return set_.row(row); }
  Place place(std::uint64_t row) const override { return set_.place(row); }
  std::uint64_t identity() const override { return set_.identity(); }
  Json pick(std::uint64_t row, std::span<const std::string> names) const override {
    return set_.pick(row, names);
  }

  const Dialect& dialect() const override { return dialect_; }
  std::string text(std::uint64_t first, std::uint64_t end) const override {
    std::string lines;
    for (; first < end; ++first) lines.append(to_text(row(first))) += '\n';
    return lines;
  }

 private:
  columnar::ColumnarSet set_;
  Dialect dialect_{.format = "jsonl"};
};

}  // namespace

std::shared_ptr<const MetasFile> open_columnar_metas(const std::string& path, const OpenOptions& options) {
  return columnar::has_columnar_suffix(path) ? std::make_shared<ColumnarMetas>(path, options) : nullptr;
}

}  // namespace shardwave
