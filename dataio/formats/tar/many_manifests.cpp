#include "shardwave/dataio/formats/tar/many_manifests.h"

#include <fmt/core.h>

#include <mutex>
#include <utility>

#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/index/index_store.h"
#include "shardwave/dataio/index/opening.h"
#include "shardwave/dataio/metas/open_metas.h"
#include "shardwave/dataio/stores/stores.h"

namespace shardwave {
namespace {

struct ManifestRecord {
  FileStamp stamp;
  std::uint64_t rows = 0;
  std::uint64_t identity = 0;
  std::uint64_t stored_bytes = 0;
  std::uint64_t has_decimal_commas = 0;
  /// A JSON array of names and counts.
  TextRef fields;
};

struct ManifestList {
  std::vector<std::string> absolute_paths;
  OpenOptions options;
  std::shared_ptr<Opening> opening;
};

class UnopenedManifest : public Metas {
 public:
  UnopenedManifest(std::shared_ptr<const ManifestList> list, IndexPtr index, std::uint64_t number)
      : list_(std::move(list)),
        index_(std::move(index)),
        number_(number),
        record_(index_->records<ManifestRecord>("manifests")[number]) {}

  std::uint64_t rows() const override { return record_.rows; }
  std::uint64_t identity() const override { return record_.identity; }
  std::uint64_t stored_bytes() const override { return record_.stored_bytes; }
  bool has_decimal_commas() const override { return record_.has_decimal_commas != 0; }

  std::vector<FieldSummary> fields() const override {
    std::vector<FieldSummary> fields;
    for (const Json& field : parse_json(record_.fields.in(index_->records<char>("text")), path()))
      fields.push_back({field.at(0), field.at(1)});
    return fields;
  }

  Json row(std::uint64_t row) const override { return opened().row(row); }
  Place place(std::uint64_t row) const override { return opened().place(row); }
  Json pick(std::uint64_t row, std::span<const std::string> names) const override {
    return opened().pick(row, names);
  }
  Json pick_from(const Storage& storage, std::uint64_t row,
                 std::span<const std::string> names) const override {
    return opened().pick_from(storage, row, names);
  }

 private:
  const std::string& path() const { return list_->absolute_paths[number_]; }

  const Metas& opened() const {
    if (const std::scoped_lock lock(mutex_); opened_) return *opened_;
    // Outside the lock, since indexing waits for tasks that may want it.
    const Opening::Scope scope(list_->opening);
    if (stamp_of(path()) != record_.stamp) throw_changed_after_indexing(path());
    std::shared_ptr<const Metas> metas = open_metas(path(), list_->options);
    if (metas->identity() != record_.identity) throw_changed_after_indexing(path());
    const std::scoped_lock lock(mutex_);
    if (!opened_) opened_ = std::move(metas);
    return *opened_;
  }

  std::shared_ptr<const ManifestList> list_;
  IndexPtr index_;
  std::uint64_t number_;
  ManifestRecord record_;
  mutable std::mutex mutex_;
  mutable std::shared_ptr<const Metas> opened_;
};

Json write_manifests(IndexWriter& writer, const ManifestList& list) {
  for (const std::string& path : list.absolute_paths) {
    const FileStamp stamp = existing_stamp(path);
    const auto metas = open_metas(path, list.options);
    Json fields = Json::array();
    for (const FieldSummary& field : metas->fields())
      fields.push_back(Json::array({field.name, field.filled}));
    writer.section("manifests")
        .add(ManifestRecord{stamp, metas->rows(), metas->identity(), metas->stored_bytes(),
                            metas->has_decimal_commas() ? 1U : 0U,
                            writer.section("text").add_text(to_text(fields))});
  }
  return Json::object();
}

bool manifests_are_unchanged(const Index& index, const std::shared_ptr<const ManifestList>& list) {
  const auto is_unchanged = [list, kept = index.shared_from_this()](std::uint64_t i) {
    return stamp_of(list->absolute_paths[i]) == kept->records<ManifestRecord>("manifests")[i].stamp;
  };
  return spot_check({.key = checksum(list->absolute_paths.front() + to_text(index.summary())),
                     .count = list->absolute_paths.size(),
                     .path_of = [list](std::uint64_t i) { return list->absolute_paths[i]; },
                     .is_unchanged = is_unchanged},
                    unless_rechecking(list->options.recheck, Checks::kAll));
}

}  // namespace

std::vector<std::shared_ptr<const Metas>> open_manifests(const std::vector<std::string>& paths,
                                                         const std::filesystem::path& source,
                                                         const OpenOptions& options) {
  constexpr std::size_t kFewManifests = 4;
  std::vector<std::shared_ptr<const Metas>> all;
  all.reserve(paths.size());
  const auto list = std::make_shared<ManifestList>(ManifestList{{}, options, Opening::current()});
  IndexPtr index;
  if (paths.size() > kFewManifests) {
    // Also for a command, so that `shardwave index` leaves it current.
    std::uint64_t names = 0;
    for (const std::string& path : paths) {
      const std::filesystem::path whole = list->absolute_paths.emplace_back(absolute_path(path));
      names = checksum(whole.lexically_relative(source).native(), names);
    }
    index =
        open_index({.source = source,
                    .kind = fmt::format("manifests-2 {} {}{}", options.split, file_name_of(paths.front()),
                                        key_of_table_options(options)),
                    .inputs = names,
                    .is_current = [&](const Index& stored) { return manifests_are_unchanged(stored, list); },
                    .build = [&](IndexWriter& writer) { return write_manifests(writer, *list); }},
                   options);
  }
  for (std::size_t i = 0; i < paths.size(); ++i) {
    if (index && list->opening) {
      all.push_back(std::make_shared<UnopenedManifest>(list, index, i));
    } else {
      all.push_back(open_metas(paths[i], options));
    }
  }
  return all;
}

}  // namespace shardwave
