#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "shardwave/dataio/table/metas.h"

// Fields and numbers as people spell them. Names match whatever their case, spaces, hyphens and underscores.
namespace shardwave {

enum class FieldRole : std::uint8_t { kPath, kOffset, kDuration, kEnd, kText };

/// Given in place of a field's name, it turns the usual ones off.
inline constexpr std::string_view kNoField = "none";

std::vector<std::string> field_names(const Metas& metas);

/// The metas' own spelling of `name`. It may be nested, so a FieldPicker reads it, and not Metas::pick.
std::optional<std::string> find_field(const Metas& metas, std::string_view name);
/// The remedy for a name that find_field() does not find.
std::string suggest_field(const Metas& metas, std::string_view name);

/// The field that the user `named`, or without a name the usual ones for `role` that the metas have, best
/// first. Throws UsageError, which names `file`, for a name that they lack.
std::vector<std::string> fields_for(FieldRole role, const std::string& named, const Metas& metas,
                                    const std::string& file);

/// Whether fields_for() could choose `field`, whatever other fields there are.
bool may_serve(FieldRole role, const std::string& named, std::string_view field);

/// Whether OpenOptions::old_reading takes a field with this name for milliseconds.
bool counts_milliseconds(std::string_view name);

/// Whether headers often have this name.
bool is_usual_name(std::string_view name);

/// What GigaSpeech and SpeechBrain call a transcript. Elsewhere these may mean other things.
inline constexpr auto kRecipeTextNames = std::to_array<std::string_view>({"text_tn", "wrd", "words"});
bool is_recipe_text_name(std::string_view name);

/// Whether a field with this name may tell a row's file, as "track_id" may and "speaker_id" does not.
bool is_id_name(std::string_view name);

/// Like parse_number, but also for "1,5", "1.234,5" and "1,234.5". A lone comma is a decimal one.
std::optional<double> parse_local_number(std::string_view text);
/// Whether the comma could as well group thousands, as in "1,234".
bool has_ambiguous_comma(std::string_view text);

/// A number, or a string that spells one, from the field `name` of `row`. Empty for null or a blank string.
/// Throws DataError for anything else, NaN and infinities included.
std::optional<double> number_in(const Json& value, std::string_view name, const Metas& metas,
                                std::uint64_t row);

/// A string as it is, and any other value as JSON.
std::string plain_text(const Json& value);

/// The items of a list as plain_text() gives them, also from a cell such as "['a', 'b']". Empty for no list.
std::optional<std::vector<std::string>> items_of_list(const Json& value);

/// Null, or the NaN by which pandas writes missing text.
bool is_missing_value(const Json& value);

/// The values of `row` in the fields `names`, as Metas::pick gives them.
Json pick_among(const Json& row, std::span<const std::string> names);

}  // namespace shardwave
