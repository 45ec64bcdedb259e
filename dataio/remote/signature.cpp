#include "shardwave/dataio/remote/signature.h"

#include <fmt/core.h>
#include <nettle/hmac.h>
#include <nettle/sha2.h>

#include <array>
#include <cstdint>
#include <string_view>
#include <utility>

namespace shardwave {
namespace {

const std::uint8_t* octets(std::string_view text) {
  return reinterpret_cast<const std::uint8_t*>(text.data());
}

std::string sha256_of(std::string_view text) {
  sha256_ctx context{};
  sha256_init(&context);
  sha256_update(&context, text.size(), octets(text));
  std::string digest(SHA256_DIGEST_SIZE, '\0');
  sha256_digest(&context, digest.size(), reinterpret_cast<std::uint8_t*>(digest.data()));
  return digest;
}

std::string hmac_of(std::string_view key, std::string_view text) {
  hmac_sha256_ctx context{};
  hmac_sha256_set_key(&context, key.size(), octets(key));
  hmac_sha256_update(&context, text.size(), octets(text));
  std::string digest(SHA256_DIGEST_SIZE, '\0');
  hmac_sha256_digest(&context, digest.size(), reinterpret_cast<std::uint8_t*>(digest.data()));
  return digest;
}

std::string in_hex(std::string_view digest) {
  std::string text;
  for (const char byte : digest) text += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return text;
}

std::string timestamp_of(std::time_t time) {
  std::tm parts{};
  ::gmtime_r(&time, &parts);
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%Y%m%dT%H%M%SZ", &parts)};
}

}  // namespace

std::vector<std::string> signing_headers(const Url& address, const AwsCredentials& credentials,
                                         const std::string& region, std::time_t now,
                                         const std::string& query) {
  const std::string timestamp = timestamp_of(now);
  const std::string day = timestamp.substr(0, 8);
  const std::string empty_body = in_hex(sha256_of(""));
  // In the order of their names.
  std::vector<std::pair<std::string, std::string>> covered{
      {"host", address.authority}, {"x-amz-content-sha256", empty_body}, {"x-amz-date", timestamp}};
  if (!credentials.session_token.empty())
    covered.emplace_back("x-amz-security-token", credentials.session_token);

  std::vector<std::string> headers;
  std::string names;
  std::string lines;
  for (const auto& [name, value] : covered) {
    headers.push_back(fmt::format("{}: {}", name, value));
    names += names.empty() ? name : ';' + name;
    lines += fmt::format("{}:{}\n", name, value);
  }
  const std::string request = fmt::format(
      "GET\n{}\n{}\n{}\n{}\n{}", address.path.empty() ? "/" : address.path, query, lines, names, empty_body);
  const std::string scope = fmt::format("{}/{}/s3/aws4_request", day, region);
  const std::string key =
      hmac_of(hmac_of(hmac_of(hmac_of("AWS4" + credentials.secret, day), region), "s3"), "aws4_request");
  const std::string signature =
      hmac_of(key, fmt::format("AWS4-HMAC-SHA256\n{}\n{}\n{}", timestamp, scope, in_hex(sha256_of(request))));
  headers.push_back(
      fmt::format("Authorization: AWS4-HMAC-SHA256 Credential={}/{}, SignedHeaders={}, Signature={}",
                  credentials.key_id, scope, names, in_hex(signature)));
  return headers;
}

}  // namespace shardwave
