#pragma once

#include <string_view>

#include "shardwave/dataio/formats/folder/clip_finder.h"
#include "shardwave/dataio/io/byte_source.h"
#include "shardwave/dataio/labels/label_writer.h"

// The lists of speakers that come with LibriSpeech, LibriTTS, MLS, VCTK and VoxCeleb.
namespace shardwave {

bool is_speaker_table(std::string_view lower_case_name);

/// Gives the line of each speaker to the rows in that speaker's folder. `path` is the table's.
void write_speakers(std::string_view path, const ByteSourcePtr& file, const ClipFinder& clips,
                    LabelWriter& writer);

}  // namespace shardwave
