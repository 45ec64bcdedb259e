#pragma once

#include <string_view>

#include "shardwave/dataio/formats/folder/clip_finder.h"
#include "shardwave/dataio/io/byte_source.h"
#include "shardwave/dataio/labels/label_writer.h"

// Tables with a line for each of the clips in their folder and below it. `path` is the table's relative one.
// These throw DataError for a table that is malformed, and warn of lines that name no clip.
namespace shardwave {

/// An id and its text, as LibriSpeech and MLS have them. `has_original`: LibriTTS's two texts, between tabs.
void write_transcripts(std::string_view path, const ByteSourcePtr& file, bool has_original,
                       const ClipFinder& clips, LabelWriter& writer);

/// A metadata.csv or metadata.jsonl, in the form of Hugging Face's audio folders or of LJSpeech.
void write_metadata(std::string_view path, const ByteSourcePtr& file, const ClipFinder& clips,
                    LabelWriter& writer);

}  // namespace shardwave
