#pragma once

#include <optional>
#include <string>

// YODAS has audio/N.tar.gz, and the texts in text/N.txt for clips or text/N.json for whole recordings.
namespace shardwave {

std::optional<std::string> yodas_labels_of(const std::string& archive);
/// Throws DataError if there are none.
std::string required_yodas_labels_of(const std::string& archive);

/// The lines of a manifest for the plain tar `tar`, with one for each utterance in `labels`.
std::string yodas_manifest(const std::string& tar, const std::string& labels);

}  // namespace shardwave
