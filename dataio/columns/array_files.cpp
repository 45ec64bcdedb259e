#include "shardwave/dataio/columns/array_files.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "shardwave/dataio/arrays/array_file.h"
#include "shardwave/dataio/arrays/packed.h"
#include "shardwave/dataio/columns/row_survey.h"
#include "shardwave/dataio/core/limits.h"
#include "shardwave/dataio/core/text.h"

namespace shardwave {
namespace {

/// A scan says where a file's arrays lie, so that reading one takes a single read and no parsing.
std::string scan_of(const std::vector<ArrayEntry>& arrays) {
  std::string scan;
  for (const ArrayEntry& stored : arrays) {
    std::string body;
    pack(body, static_cast<std::uint8_t>(stored.fault.has_value()));
    if (stored.fault) {
      pack_text(body, stored.fault->finding());
      pack_text(body, stored.fault->remedy());
    } else {
      pack(body, stored.dtype);
      pack(body, static_cast<std::uint8_t>(stored.big_endian));
      pack(body, stored.extent);
      pack(body, stored.offset);
      for (std::size_t axis = 0; axis < stored.shape.size(); ++axis) {
        pack(body, stored.shape[axis]);
        pack(body, stored.strides[axis]);
      }
    }
    pack_text(scan, stored.name);
    pack_text(scan, body);
  }
  return scan;
}

ArrayEntry unpack_array(std::string_view name, std::string_view bytes) {
  Unpacker body(bytes, {}, "the index");
  ArrayEntry stored{.name = std::string(name)};
  if (body.take<std::uint8_t>() != 0) {
    const std::string finding(body.take_text());
    stored.fault = DataError({}, finding, std::string(body.take_text()));
    return stored;
  }
  stored.dtype = body.take<DType>();
  stored.big_endian = body.take<std::uint8_t>() != 0;
  stored.extent = body.take<Extent>();
  stored.offset = body.take<std::uint64_t>();
  while (!body.rest().empty()) {
    stored.shape.push_back(body.take<std::int64_t>());
    stored.strides.push_back(body.take<std::int64_t>());
  }
  return stored;
}

/// Only `wanted` if the scan has it, else all.
std::vector<ArrayEntry> unpack_scan(std::string_view scan, std::string_view wanted) {
  std::vector<std::pair<std::string_view, std::string_view>> others;
  for (Unpacker entries(scan, {}, "the index"); !entries.rest().empty();) {
    const std::string_view name = entries.take_text();
    const std::string_view body = entries.take_text();
    if (name == wanted) return {unpack_array(name, body)};
    others.emplace_back(name, body);
  }
  std::vector<ArrayEntry> arrays;
  arrays.reserve(others.size());
  for (const auto& [name, body] : others) arrays.push_back(unpack_array(name, body));
  return arrays;
}

std::string scan_arrays(const ByteSourcePtr& file) { return scan_of(ArrayFile(file).arrays()); }

std::string scan_bytes(const ByteSourcePtr& file) {
  const ArrayEntry bytes{.shape = {static_cast<std::int64_t>(file->size())},
                         .strides = {1},
                         .extent = Extent::plain(0, file->size())};
  check_layout(bytes, file->name());
  return scan_of({bytes});
}

class ArrayFiles : public ArrayColumn {
 public:
  ArrayFiles(RowFiles files, const FileScanner& scanner, std::string member, const OpenOptions& options)
      : table_(std::move(files), scanner, options),
        member_(std::move(member)),
        survey_(survey_rows(
            table_, fmt::format("{} {}", scanner.kind, member_),
            [this](std::uint64_t row) {
              ArrayEntry stored = locate(row);
              return RowForm{stored.dtype, std::move(stored.shape), stored.extent.stored_size};
            },
            options)) {}

  std::uint64_t identity() const override { return checksum(member_, table_.identity()); }
  std::uint64_t stored_bytes() const override { return survey_.bytes; }
  RowTally unreadable() const override { return survey_.unreadable; }
  void check_row(std::uint64_t row) const override { locate(row); }
  const ArraySummary& summary() const override { return survey_.arrays; }

  Array read(std::uint64_t row, const Storage& storage) const override {
    const ArrayEntry stored = locate(row);
    return read_array(*storage.open(table_.cell(row)), stored);
  }

  Shape shape(std::uint64_t row, const Storage& /*storage*/) const override { return locate(row).shape; }
  void will_read_stretch(std::uint64_t row, const StretchOrAll& /*stretch*/,
                         const Storage& storage) const override {
    will_read_cell(table_.cell(row), storage);
  }
  const FileTable* files() const override { return &table_; }

 private:
  ArrayEntry locate(std::uint64_t row) const {
    const std::vector<ArrayEntry> arrays = unpack_scan(table_.scan(row), member_);
    try {
      return find_array(arrays, member_, {});
    } catch (const DataError& fault) {
      throw DataError({.file = table_.name(row), .row = row}, fault.finding(), fault.remedy());
    }
  }

  FileTable table_;
  std::string member_;
  RowSurvey survey_;
};

std::string column_name(std::string name, const std::string& member) {
  const std::size_t star = name.find('*');
  return valid_utf8(star == std::string::npos ? fmt::format("{}.{}", name, member)
                                              : name.replace(star, 1, member));
}

}  // namespace

std::unique_ptr<ArrayColumn> open_array_files(RowFiles files, std::string member,
                                              const OpenOptions& options) {
  return std::make_unique<ArrayFiles>(std::move(files), FileScanner{"arrays-1", scan_arrays},
                                      std::move(member), options);
}

ExampleColumns array_columns_like(const ByteSourcePtr& example, const std::string& name,
                                  const RowFiles& files, const OpenOptions& options) {
  const ArrayFile file(example);
  const std::vector<ArrayEntry>& arrays = file.arrays();
  if (arrays.size() > kMaxFields) {
    throw UsageError({.file = example->name()}, fmt::format("holds more than {} arrays", kMaxFields),
                     "pick one, as in " + option("files", "COLUMN=FILE#NAME"));
  }
  const auto is_usable = [](const ArrayEntry& stored) { return !stored.fault; };
  // This throws the cause.
  if (std::ranges::none_of(arrays, is_usable))
    find_array(arrays, arrays.empty() ? "" : arrays.front().name, example->name());

  const auto opener = [&](const std::string& member) {
    return [files, member, options] { return open_array_files(files, member, options); };
  };
  if (arrays.size() == 1 && name.find('*') == std::string::npos) return {.columns = {{name, opener("")}}};
  ExampleColumns like;
  std::set<std::string_view> seen;
  for (const ArrayEntry& stored : arrays) {
    if (stored.fault) {
      like.warnings.push_back(
          fmt::format("a column is left out, because {} {}", example->name(), stored.fault->finding()));
    } else if (seen.insert(stored.name).second) {
      like.columns.push_back(
          {column_name(name, stored.name.empty() ? "array" : stored.name), opener(stored.name)});
    }
  }
  return like;
}

std::vector<LazyColumn> array_columns(const std::string& name, const RowFiles& files,
                                      const OpenOptions& options, std::uint64_t first_row) {
  return columns_by_example(files, first_row, options.observer, [&](const ByteSourcePtr& example) {
    return array_columns_like(example, name, files, options);
  });
}

std::unique_ptr<ArrayColumn> open_byte_files(RowFiles files, const OpenOptions& options) {
  return std::make_unique<ArrayFiles>(std::move(files), FileScanner{"bytes-1", scan_bytes}, "", options);
}

}  // namespace shardwave
