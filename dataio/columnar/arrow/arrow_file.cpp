#include "shardwave/dataio/columnar/arrow/arrow_file.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "shardwave/dataio/columnar/arrow/arrow_array.h"
#include "shardwave/dataio/columnar/arrow/messages.h"
#include "shardwave/dataio/core/json.h"

namespace shardwave::columnar {
namespace {

using Dictionaries = std::map<std::int64_t, std::vector<Json>>;

/// The wanted leaves of a batch, as JSON.
class BatchValues {
 public:
  BatchValues(const std::vector<bool>& wanted, const Dictionaries& dictionaries, Allowance& allowance)
      : wanted_(wanted), dictionaries_(dictionaries), allowance_(allowance) {}

  bool is_wanted(const ArrowField& field) const {
    for (std::size_t leaf = field.first_leaf; leaf < field.end_leaf; ++leaf) {
      if (wanted_.at(leaf)) return true;
    }
    return false;
  }

  void add_buffers(const ArrowField& field, const ArrowArray& array, std::vector<Range>& ranges) const {
    ranges.insert(ranges.end(), array.buffers.begin(), array.buffers.end());
    for (std::size_t i = 0; i < field.children.size(); ++i) {
      if (is_wanted(field.children[i])) add_buffers(field.children[i], array.children[i], ranges);
    }
  }

  void load(const ArrowField& field, ArrayReader& array, Range values) const {
    const Range items = array.load(values);
    for (std::size_t i = 0; i < field.children.size(); ++i) {
      if (is_wanted(field.children[i])) load(field.children[i], array.child(i), items);
    }
  }

  Json value(const ArrowField& field, ArrayReader& array, std::uint64_t position) const {
    allowance_.spend(0);
    if (array.is_null(position)) return nullptr;
    if (field.layout == ArrayLayout::kStruct) return members(field, array, position);
    if (!field.children.empty()) {
      Json list = Json::array();
      const Range items = array.items(position);
      for (std::uint64_t i = items.offset; i < items.end(); ++i)
        list.push_back(value(field.children[0], array.child(0), i));
      return list;
    }
    const std::string_view stored = array.value(position);
    allowance_.spend(stored.size());
    return field.dictionary ? looked_up(*field.dictionary, little_endian(stored))
                            : json_of(field.type, stored);
  }

 private:
  Json members(const ArrowField& field, ArrayReader& array, std::uint64_t position) const {
    Json object = Json::object();
    for (std::size_t i = 0; i < field.children.size(); ++i) {
      const ArrowField& member = field.children[i];
      if (is_wanted(member)) object[member.name] = value(member, array.child(i), position);
    }
    return object;
  }

  Json looked_up(std::int64_t id, std::uint64_t position) const {
    const auto found = dictionaries_.find(id);
    require(found != dictionaries_.end() && position < found->second.size(),
            "a value is missing from its dictionary");
    const Json& entry = found->second[position];
    if (entry.is_string()) allowance_.spend(entry.get_ref<const std::string&>().size());
    return entry;
  }

  const std::vector<bool>& wanted_;
  const Dictionaries& dictionaries_;
  Allowance& allowance_;
};

/// `array` without the children that do not lead to the leaf.
ArrowArray way_to(std::size_t leaf, const ArrowField& field, const ArrowArray& array) {
  ArrowArray way{array.layout, array.width, array.length, array.codec, array.buffers};
  for (std::size_t i = 0; i < field.children.size(); ++i) {
    const ArrowField& child = field.children[i];
    if (leaf >= child.first_leaf && leaf < child.end_leaf)
      way.children = {way_to(leaf, child, array.children[i])};
  }
  return way;
}

const ArrowArray& end_of(const ArrowArray& way) {
  const ArrowArray* end = &way;
  while (!end->children.empty()) end = end->children.data();
  return *end;
}

std::uint64_t stored_bytes_of(const ArrowArray& array) {
  std::uint64_t bytes = 0;
  for (const Range& buffer : array.buffers) bytes += buffer.size;
  return bytes;
}

class ArrowFile : public ColumnarFile {
 public:
  explicit ArrowFile(const ByteSourcePtr& file) : file_(file, 1U << 15U) {
    for_each_message(file_, [&](const ArrowMessage& message) { add(message); });
    require(schema_.has_value(), "it has no schema");
  }

  const Outline& outline() const override { return schema_.value().outline; }

  void read_rows(const std::vector<bool>& wanted, const std::function<void(Json&)>& take) override {
    Allowance allowance(file_.size());
    Dictionaries dictionaries;
    const BatchValues values(wanted, dictionaries, allowance);
    for (const Batch& batch : batches_) {
      const ArrowField& type =
          batch.dictionary ? schema_.value().dictionaries.at(*batch.dictionary) : schema_.value().row;
      if (batch.dictionary && !values.is_wanted(type.children.front())) continue;
      if (batch.dictionary && !batch.adds_to_dictionary) dictionaries[*batch.dictionary].clear();
      std::vector<Range> ranges;
      values.add_buffers(type, batch.arrays, ranges);
      file_.hold(std::move(ranges));
      ArrayReader reader(file_, batch.arrays);
      values.load(type, reader, {0, batch.arrays.length});
      for (std::uint64_t i = 0; i < batch.arrays.length; ++i) {
        Json row = values.value(type, reader, i);
        if (batch.dictionary) {
          dictionaries[*batch.dictionary].push_back(std::move(row.front()));
        } else {
          take(row);
        }
      }
    }
    file_.hold({});
  }

  std::vector<Slab> slabs(std::size_t leaf) override {
    std::vector<Slab> slabs;
    for (const Batch& batch : batches_) {
      const std::uint64_t rows = batch.arrays.length;
      if (batch.dictionary || rows == 0) continue;
      const ArrowArray way = way_to(leaf, schema_.value().row, batch.arrays);
      const std::uint64_t bytes = stored_bytes_of(end_of(way));
      const std::uint64_t parts =
          end_of(way).codec == Codec::kNone ? std::clamp<std::uint64_t>(bytes / kSlabBytes, 1, rows) : 1;
      for (std::uint64_t part = 0; part < parts; ++part) {
        const std::uint64_t first = rows * part / parts;
        Slab& slab = slabs.emplace_back(Slab{(rows * (part + 1) / parts) - first, bytes / parts});
        put_varints(slab.plan, Slab::Format::kArrow, first, slab.rows);
        way.put_into(slab.plan);
      }
    }
    return slabs;
  }

 private:
  struct Batch {
    ArrowArray arrays;
    /// Set if it holds the values of a dictionary, and no rows.
    std::optional<std::int64_t> dictionary;
    bool adds_to_dictionary = false;
  };

  void add(const ArrowMessage& message) {
    require((message.type == ArrowMessage::Type::kSchema) != schema_.has_value(),
            "its messages are out of order");
    if (!schema_) schema_ = read_arrow_schema(message.header);
    Outline& totals = schema_->outline;
    totals.checksum = checksum(message.metadata.bytes, totals.checksum);
    if (message.type == ArrowMessage::Type::kDictionary) {
      const auto type = schema_->dictionaries.find(message.header.number(0, 8));
      require(type != schema_->dictionaries.end(), "a dictionary belongs to no column");
      batches_.push_back({read_batch(message.header.table(1), type->second, message.body), type->first,
                          message.header.number(2, 1) != 0});
    } else if (message.type == ArrowMessage::Type::kBatch) {
      batches_.push_back({read_batch(message.header, schema_->row, message.body)});
      totals.rows += batches_.back().arrays.length;
      count_in(totals, schema_->row, batches_.back().arrays);
    }
  }

  static void count_in(Outline& totals, const ArrowField& field, const ArrowArray& array) {
    for (std::size_t i = 0; i < field.children.size(); ++i)
      count_in(totals, field.children[i], array.children[i]);
    if (!field.children.empty() || field.first_leaf == field.end_leaf) return;
    Leaf& leaf = totals.leaves[field.first_leaf];
    leaf.values += array.length;
    leaf.bytes += stored_bytes_of(array);
    leaf.can_be_entered = leaf.can_be_entered && can_be_entered(array.codec);
  }

  HeldRanges file_;
  std::optional<ArrowSchema> schema_;
  std::vector<Batch> batches_;
};

}  // namespace

std::unique_ptr<ColumnarFile> open_arrow(const ByteSourcePtr& file) {
  return std::make_unique<ArrowFile>(file);
}

}  // namespace shardwave::columnar
