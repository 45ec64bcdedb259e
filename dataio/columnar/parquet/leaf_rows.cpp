#include "shardwave/dataio/columnar/parquet/leaf_rows.h"

#include <algorithm>
#include <utility>

#include "shardwave/dataio/core/json.h"

namespace shardwave::columnar {

LeafRows::LeafRows(const ByteSource& file, const ParquetLeaf& leaf, PageRun run)
    : leaf_(&leaf), pages_(file, std::move(run)), positions_(pages_.run().filled.size() + 1) {}

bool LeafRows::is_done() {
  while (!page_ || next_level_ == page_->definitions.size()) {
    page_ = pages_.next();
    if (!page_) return true;
    next_level_ = next_value_ = 0;
    if (page_->uses_dictionary()) {
      indices_ = page_->indices();
    } else {
      values_ = PageValues(page_->encoding, pages_.run().form, page_->encoded, page_->values);
    }
  }
  return false;
}

void LeafRows::add_to(Json& row, Allowance& allowance) {
  require(!is_done() && page_.value().repetitions[next_level_] == 0, "a column has too few rows");
  place_value(row, allowance);
  while (!is_done() && page_.value().repetitions[next_level_] != 0) place_value(row, allowance);
}

void LeafRows::place_value(Json& row, Allowance& allowance) {
  const DataPage& page = page_.value();
  const std::uint8_t repetition = page.repetitions[next_level_];
  const std::uint8_t definition = page.definitions[next_level_++];
  ++positions_[repetition];
  std::fill(positions_.begin() + repetition + 1, positions_.end(), 0);
  allowance.spend(0);
  Json* at = &row;
  for (const PathStep& step : leaf_->steps) {
    if (step.repeats == 0) {
      if (!at->is_object()) *at = Json::object();
      at = &(*at)[step.name];
    } else {
      if (!at->is_array()) *at = Json::array();
      if (definition < step.filled) return;
      require(positions_[step.repeats] <= at->size(), "a list has a gap");
      at = &(*at)[positions_[step.repeats]];
    }
    if (definition < step.present) return;
  }
  const std::size_t position = next_value_++;
  const std::string_view stored =
      page.uses_dictionary() ? pages_.dictionary().values.at(indices_[position]) : values_.at(position);
  allowance.spend(stored.size());
  *at = json_of(leaf_->type, stored);
}

}  // namespace shardwave::columnar
