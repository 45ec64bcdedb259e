#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

// The libraries name an option by its id, and the front end that is running spells it: as a flag, as a
// keyword or as a key of a config.
namespace shardwave {

/// Stands for an option, or for one of its values, in the finding or remedy of an Error. Such text may be
/// stored in an index, which every front end reads.
std::string option(std::string_view id, std::string_view value = {});

using Spelling = std::function<std::string(std::string_view id, std::string_view value)>;

/// --time-unit ms
std::string as_flag(std::string_view id, std::string_view value);
/// time_unit="ms". It is the spelling until another is chosen.
std::string as_keyword(std::string_view id, std::string_view value);

/// For the whole process. Call it before any thread starts.
void spell_options(Spelling spelling);

/// `text` with its options spelled. Their ids are added to `ids`.
std::string spelled(std::string_view text, std::vector<std::string>* ids = nullptr);

}  // namespace shardwave
