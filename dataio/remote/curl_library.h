#pragma once

#include <curl/curl.h>

namespace shardwave {

// clang-format off
#define SHARDWAVE_CURL_FUNCTIONS(EACH) \
  EACH(easy_cleanup) EACH(easy_getinfo) EACH(easy_init) EACH(easy_reset) EACH(easy_setopt) \
  EACH(easy_strerror) EACH(global_init) EACH(multi_add_handle) EACH(multi_cleanup) EACH(multi_info_read) \
  EACH(multi_init) EACH(multi_perform) EACH(multi_poll) EACH(multi_remove_handle) EACH(slist_append) \
  EACH(slist_free_all) EACH(getdate) EACH(easy_escape) EACH(easy_unescape) EACH(free) EACH(url) \
  EACH(url_cleanup) EACH(url_set)
// clang-format on

/// libcurl's functions, without their prefix. They are looked up on first use, because the library brings in
/// thirty more, which would slow the start of every command.
struct Curl {
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a member's name.
#define SHARDWAVE_DECLARE(name) decltype(&::curl_##name) name = nullptr;
  SHARDWAVE_CURL_FUNCTIONS(SHARDWAVE_DECLARE)
#undef SHARDWAVE_DECLARE
};

/// Throws IoError if the library cannot be loaded.
const Curl& curl();

}  // namespace shardwave
