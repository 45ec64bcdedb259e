#include "shardwave/dataio/labels/label_index.h"

#include <fmt/core.h>

#include <atomic>
#include <span>
#include <utility>
#include <vector>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/core/lazy.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/index/index_store.h"
#include "shardwave/dataio/index/opening.h"
#include "shardwave/dataio/stores/stores.h"
#include "shardwave/dataio/table/fields.h"

namespace shardwave {
namespace {

WatchedFiles label_files_of(const Index& index, const std::string& folder) {
  const auto files = index.records<LabelFile>("files");
  const auto path_of = [folder, files, kept = index.shared_from_this()](std::uint64_t i) {
    return store_of(folder).join(folder, files[i].name.in(kept->records<char>("names")));
  };
  return {.key = checksum(folder + to_text(index.summary())),
          .count = files.size(),
          .path_of = path_of,
          .is_unchanged = [=](std::uint64_t i) { return stamp_of(path_of(i)) == files[i].stamp; }};
}

class IndexedLabels : public Metas {
 public:
  IndexedLabels(LabelRequest request, OpenOptions options)
      : request_(std::move(request)),
        folder_(real_path(request_.folder)),
        options_(std::move(options)),
        watch_(SourceWatch::for_new_source()) {}

  std::uint64_t rows() const override { return opened().starts.size() - 1; }
  std::uint64_t identity() const override { return opened().index->summary().at("identity"); }
  std::uint64_t stored_bytes() const override { return opened().text.size(); }
  Json row(std::uint64_t row) const override { return merged(row, false); }
  Json pick(std::uint64_t row, std::span<const std::string> names) const override {
    return pick_among(merged(row, true), names);
  }

  std::vector<FieldSummary> fields() const override {
    const Json& summary = opened().index->summary();
    std::vector<FieldSummary> fields;
    for (const Json& name : summary.at("names"))
      fields.push_back({name, summary.at("filled")[fields.size()]});
    return fields;
  }

  Place place(std::uint64_t row) const override {
    const std::span<const Label> labels = labels_of(row);
    return labels.empty() ? Place{.file = request_.folder, .row = row} : place_of(labels.front(), row);
  }

 private:
  struct Opened {
    IndexPtr index;
    WatchedFiles files;
    Records<std::uint64_t> starts = index->records<std::uint64_t>("starts");
    Records<Label> labels = index->records<Label>("labels");
    Records<char> text = index->records<char>("text");
    mutable std::vector<std::atomic<bool>> is_checked = std::vector<std::atomic<bool>>(files.count);
  };

  const Opened& opened() const {
    return opened_.get([&] {
      const Opening::Scope scope(watch_);
      const auto is_current = [&](const Index& index) {
        return spot_check(label_files_of(index, folder_),
                          unless_rechecking(options_.recheck, Checks::kWideSample));
      };
      const auto build = [&](IndexWriter& index) {
        LabelWriter writer(index, folder_);
        return writer.finish(request_.read(writer));
      };
      const IndexPtr index =
          open_index({folder_, request_.kind, request_.inputs, is_current, build}, options_);
      for (const std::string warning : index->summary().at("warnings"))
        options_.observer.warn(printable(spelled(fmt::format("{}: {}", request_.folder.native(), warning))));
      return Opened{index, label_files_of(*index, folder_)};
    });
  }

  std::span<const Label> labels_of(std::uint64_t row) const {
    const Opened& all = opened();
    return all.labels.range(all.starts[row], all.starts[row + 1] - all.starts[row]);
  }

  Place place_of(const Label& label, std::uint64_t row) const {
    return {.file = opened().files.path_of(label.file),
            .line = label.line == 0 ? std::nullopt : std::optional(label.line),
            .row = row};
  }

  /// Opening looks at only a sample of many files.
  void check_file(std::uint32_t file) const {
    const Opened& all = opened();
    if (file < all.files.count && all.is_checked[file]) return;
    if (!all.files.is_unchanged(file)) throw_changed_after_indexing(all.files.path_of(file));
    all.is_checked[file] = true;
  }

  Json merged(std::uint64_t row, bool throws_faults) const {
    Json all = Json::object();
    for (const Label& label : labels_of(row)) {
      check_file(label.file);
      Json fields = Json::parse(label.text.in(opened().text), nullptr, /*allow_exceptions=*/false);
      if (!fields.is_object()) throw_damaged_index(folder_);
      if (label.form == Label::kFault) {
        if (!throws_faults) continue;
        throw DataError(place_of(label, row), fields.value("finding", ""), fields.value("remedy", ""));
      }
      for (auto field = fields.begin(); field != fields.end(); ++field) {
        const bool says_nothing =
            field->is_null() || (field->is_string() && field->get_ref<const std::string&>().empty());
        if (!says_nothing || !all.contains(field.key())) all[field.key()] = std::move(*field);
      }
    }
    return all;
  }

  LabelRequest request_;
  std::string folder_;
  OpenOptions options_;
  std::shared_ptr<SourceWatch> watch_;
  Lazy<Opened> opened_;
};

}  // namespace

std::shared_ptr<const Metas> open_labels(LabelRequest request, const OpenOptions& options) {
  const auto labels = std::make_shared<const IndexedLabels>(std::move(request), options);
  if (options.recheck) labels->rows();
  return labels;
}

}  // namespace shardwave
