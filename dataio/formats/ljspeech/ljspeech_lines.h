#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/json_fwd.h"
#include "shardwave/dataio/io/byte_source.h"

// Lines of "id|text|normalized text", with no header and no quoting.
namespace shardwave {

/// The id in the file's first line. Empty if that is no such line, or is a header.
std::optional<std::string> first_ljspeech_id(const ByteSourcePtr& file);

/// The same for a table that was saved with other separators or with quotes, or that has a header.
std::optional<std::string> first_id_of_any_table(const ByteSourcePtr& file);
/// For such a table, if that id names a clip.
[[noreturn]] void throw_resaved_ljspeech(const std::string& file);

/// Tables for several voices have a speaker in place of one of the two texts.
enum class SpeakerCell : std::uint8_t { kNone, kSecond, kThird };
SpeakerCell find_speaker_cell(const ByteSourcePtr& file);

/// The fields id, text and normalized_text or speaker. Throws DataError, at `place`, for other cells.
Json ljspeech_fields(std::string_view line, SpeakerCell speaker, const Place& place);

}  // namespace shardwave
