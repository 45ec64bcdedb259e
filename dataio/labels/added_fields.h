#pragma once

#include <cstdint>
#include <memory>

#include "shardwave/dataio/table/metas.h"

// Fields that rows get from elsewhere, such as their paths or the files beside them. They leave the identity
// of the rows as it is, since states, overlays and lists of rows depend on it.
namespace shardwave {

enum class Precedence : std::uint8_t {
  kOwnFields,
  kAddedFields,
  /// The same, but not in a copy, since they depend on where the source is mounted.
  kAddedFieldsInPlace,
};

/// `own` with the fields of `added`, whose identity is 0 if they follow from the rows' names alone. With
/// kOwnFields, `added` is not consulted for a field that `own` has.
std::shared_ptr<const Metas> with_added_fields(std::shared_ptr<const Metas> own,
                                               std::shared_ptr<const Metas> added, Precedence precedence);

/// Changes with the added fields too, so it is the one for whatever is derived from fields.
std::uint64_t identity_with_added(const Metas& metas);
/// The same metas, with that as their identity.
std::shared_ptr<const Metas> identified_with_added(const std::shared_ptr<const Metas>& metas);

/// The metas to which fields were added.
const Metas& without_added_fields(const Metas& metas);
/// Without the fields that follow from the row's name alone.
Json stated_row(const Metas& metas, std::uint64_t row);
/// Without the fields that hold only in place.
Json row_to_copy(const Metas& metas, std::uint64_t row);

}  // namespace shardwave
