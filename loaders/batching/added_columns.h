#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "shardwave/loaders/batching/batch.h"
#include "shardwave/loaders/transforms/example.h"

namespace shardwave {

/// Collects what transforms add to the crops of one batch, and then makes padded arrays of it.
class AddedColumns {
 public:
  /// Its arrays have the types and axes that the batch is to have.
  struct OfCrop {
    Place place;
    std::map<std::string, Example::Values> arrays;
    std::map<std::string, std::string> texts;
    /// It only shows which columns there are, in a batch of masked slots.
    bool is_stand_in = false;
  };
  using Allocate = std::function<std::shared_ptr<std::byte>(std::size_t bytes)>;

  AddedColumns(std::int64_t size, std::optional<int> views);

  /// Unset for a masked slot. Each is used by one thread at a time.
  std::optional<OfCrop>& at(std::int64_t place, int view) {
    return crops_[(place * views_.value_or(1)) + view];
  }
  bool empty() const;

  /// Adds each array with its "_length", and each text of the first view. Throws UsageError if crops differ
  /// in more than their lengths, or if the batch has such a name already.
  void add_to(Batch& batch, const Allocate& allocate) const;

 private:
  void add_array(Batch& batch, const std::string& name, const Allocate& allocate) const;
  /// The values that the others must be like, and the length that all get.
  std::pair<const Example::Values*, std::int64_t> form_of(const std::string& name) const;

  std::optional<int> views_;
  std::vector<std::optional<OfCrop>> crops_;
};

}  // namespace shardwave
