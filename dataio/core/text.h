#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace shardwave {

/// `text` made safe for a terminal: control characters and bytes that are not UTF-8 become \xNN.
std::string printable(std::string_view text);

/// `text` with only the bytes that are not UTF-8 turned into \xNN, which makes it fit for JSON.
std::string valid_utf8(std::string_view text);

/// The start of `text`, short enough to quote in a message.
std::string excerpt(std::string_view text);

std::string_view trimmed(std::string_view text);
std::string_view without_quotes(std::string_view text);
std::string lower_case(std::string_view text);

/// Empty if the variable is not set.
std::string text_from_environment(const char* name);

/// The number that all of `text` spells, blanks around it aside.
std::optional<double> parse_number(std::string_view text);

/// The remedy for a name that is not among `known`: the nearest one if it is near, else the list.
std::string suggest(std::string_view name, std::span<const std::string> known);

}  // namespace shardwave
