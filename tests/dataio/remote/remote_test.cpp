// Nothing here opens a socket: hosts and addresses are only computed.

#include <arpa/inet.h>
#include <gmock/gmock.h>

#include <map>
#include <random>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/secrets.h"
#include "shardwave/dataio/io/paths.h"
#include "shardwave/dataio/remote/block_memory.h"
#include "shardwave/dataio/remote/http.h"
#include "shardwave/dataio/remote/store_settings.h"
#include "shardwave/dataio/stores/stores.h"
#include "support/errors.h"
#include "support/files.h"

namespace shardwave::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

TEST(Url, NamesJoinAsInAFolder) {
  EXPECT_EQ(path_from("S3://b/x/y/", "../z/./a b%?").native(), "s3://b/x/z/a b%?");
  EXPECT_EQ(path_from("https://h:8/x", "a b%?").native(), "https://h:8/x/a%20b%25%3F");
  EXPECT_EQ(file_name_of(path_from("https://h:8/x", "a b%?")), "a b%?");
  EXPECT_EQ(path_from("/data", "s3://b/x").native(), "s3://b/x");
  EXPECT_EQ(path_from("s3://b/x", "/data").native(), "/data");
  EXPECT_THAT(message_of<UsageError>([] { path_from("s3://b/x", "../../y"); }), HasSubstr("leads out"));
  EXPECT_FALSE(is_url("data/s3://b"));
}

TEST(Url, ABadHostOrBucketIsRefusedAndNotRepeated) {
  for (const char* url : {"https://", "https://h:hush/x", "https://h:99999", "http://hush h", "http://[::1",
                          "s3://hush:1/k", "s3:///k"})
    EXPECT_THAT(message_of<UsageError>([&] { parse_url(url); }),
                AllOf(HasSubstr("no valid"), Not(HasSubstr("hush"))))
        << url;
  for (const char* url : {"https://u:hush@h/x", "https://u:hush/1@h/x", "https://hush@h", "s3://u:hush@b/k"})
    EXPECT_THAT(message_of<UsageError>([&] { parse_url(url); }),
                AllOf(HasSubstr("password"), Not(HasSubstr("hush"))))
        << url;
  EXPECT_EQ(parse_url("http://[::1]:80/x").authority, "[::1]:80");
}

TEST(Url, EveryByteSurvivesEncoding) {
  std::string bytes;
  for (int byte = 0; byte < 256; ++byte) bytes += static_cast<char>(byte);
  EXPECT_EQ(percent_decoded(percent_encoded(bytes, "")), bytes);
  EXPECT_EQ(percent_decoded(""), "");
  EXPECT_EQ(percent_encoded("/é-._~+%41%4g%", "/%"), "/%C3%A9-._~%2B%41%254g%25");
}

TEST(Url, SecretsAreMasked) {
  EXPECT_EQ(without_secrets("see 'https://u:p/q@h/x?sig=1' and s3:/u:p@b/k"),
            "see 'https://***@h/x?***' and s3:/***@b/k");
  EXPECT_EQ(without_secrets("https://user:cut-of..."), "https://***");
  for (const char* harmless : {"http://h:80/a@b: fine", "http://[::1]:80/x", "C:/a?b@c", "s3://b: denied"})
    EXPECT_EQ(without_secrets(harmless), harmless);
}

TEST(Http, TellsMetadataAddresses) {
  const auto is_metadata = [](const char* text) {
    sockaddr_in ipv4{.sin_family = AF_INET};
    if (::inet_pton(AF_INET, text, &ipv4.sin_addr) == 1)
      return is_metadata_address(reinterpret_cast<sockaddr&>(ipv4));
    sockaddr_in6 ipv6{.sin6_family = AF_INET6};
    EXPECT_EQ(::inet_pton(AF_INET6, text, &ipv6.sin6_addr), 1);
    return is_metadata_address(reinterpret_cast<sockaddr&>(ipv6));
  };
  for (const char* text : {"169.254.0.1", "::ffff:169.254.0.1", "fd00:ec2::1", "fe80::1"})
    EXPECT_TRUE(is_metadata(text)) << text;
  for (const char* text : {"127.0.0.1", "169.253.0.1", "::1", "::ffff:127.0.0.1", "fd00::1"})
    EXPECT_FALSE(is_metadata(text)) << text;
}

class StoreSettingsTest : public testing::Test {
 protected:
  StoreSettings read(const std::string& url = "s3://songs") {
    variables["HOME"] = home.path();
    return read_store_settings(parse_url(url), [&](const char* name) { return variables[name]; });
  }
  std::string address_of(const std::string& url) { return read(url).address_of(parse_url(url)).text(); }
  std::string fault() {
    return message_of<UsageError>([&] { read(); });
  }

  TempFolder home;
  std::map<std::string, std::string> variables;
};

TEST_F(StoreSettingsTest, TheAddressFollowsRegionBucketAndEndpoint) {
  EXPECT_EQ(address_of("s3://songs/a=1/b c"), "https://songs.s3.us-east-1.amazonaws.com/a%3D1/b%20c");
  EXPECT_FALSE(read().credentials);
  variables["AWS_DEFAULT_REGION"] = "cn-north-1";
  EXPECT_EQ(address_of("s3://my.songs/a"), "https://s3.cn-north-1.amazonaws.com.cn/my.songs/a");
  variables["AWS_REGION"] = "eu-west-1";
  EXPECT_EQ(address_of("s3://songs/a"), "https://songs.s3.eu-west-1.amazonaws.com/a");

  write_file(home / ".aws/config", "[default]\nendpoint_url = http://one.test/base/\n");
  EXPECT_EQ(address_of("s3://songs/a"), "http://one.test/base/songs/a");
  write_file(
      home / ".aws/config",
      "[default]\nendpoint_url = http://one.test\ns3 =\n  addressing_style = virtual\nservices = own\n"
      "[services own]\nsts =\n  endpoint_url = http://no.test\ns3 =\n  endpoint_url = http://two.test:9\n");
  EXPECT_EQ(address_of("s3://songs/a"), "http://songs.two.test:9/a");
  variables["AWS_ENDPOINT_URL"] = "http://three.test";
  EXPECT_EQ(address_of("s3://songs/a"), "http://songs.three.test/a");
  variables["AWS_ENDPOINT_URL_S3"] = "http://four.test";
  EXPECT_EQ(address_of("s3://songs/a"), "http://songs.four.test/a");
}

TEST_F(StoreSettingsTest, VariablesComeBeforeTheCredentialsFileAndThatBeforeTheConfig) {
  write_file(home / ".aws/config",
             "[profile  work]\nregion=eu-west-2 ; near\nca_bundle=~/ca.pem\nmax_attempts=4\n"
             "aws_access_key_id=C\naws_secret_access_key=c\naws_session_token=t\n");
  variables["AWS_PROFILE"] = "work";
  EXPECT_EQ(read().credentials, AwsCredentials("C", "c", "t"));
  EXPECT_EQ(read().region, "eu-west-2");
  EXPECT_EQ(read().ca_bundle, home / "ca.pem");
  EXPECT_EQ(read().attempts, 4);
  write_file(home / ".aws/credentials",
             "\xEF\xBB\xBF# keys\r\n[default]\r\naws_access_key_id=D\r\n\r\n[ work ] # mine\r\n"
             "  AWS_ACCESS_KEY_ID: \"K\"\r\n  aws_secret_access_key = k#=/;\t");
  EXPECT_EQ(read().credentials, AwsCredentials("K", "k#=/;", ""));
  variables.insert_or_assign("AWS_ACCESS_KEY_ID", "E");
  variables.insert_or_assign("AWS_SECRET_ACCESS_KEY", "e");
  EXPECT_EQ(read().credentials, AwsCredentials("E", "e", ""));
  EXPECT_FALSE(read("https://host.test").credentials);
}

TEST_F(StoreSettingsTest, LongNamesAndTokensStayWhole) {
  const std::string account(60, 'a');
  const std::string token(1500, 't');
  write_file(home / ".aws/credentials",
             "[" + account +
                 ".read]\naws_access_key_id=R # old\naws_secret_access_key=#r\naws_session_token = " + token +
                 "\n[" + account + ".write]\naws_access_key_id=W\naws_secret_access_key=w\n[empty]\n");
  variables["AWS_PROFILE"] = account + ".read";
  EXPECT_EQ(read().credentials, AwsCredentials("R", "#r", token));
  variables["AWS_PROFILE"] = "empty";
  EXPECT_FALSE(read().credentials);
}

TEST_F(StoreSettingsTest, FaultsNameTheirPlaceAndNoSecret) {
  const auto fault_in = [&](const char* text) {
    write_file(home / ".aws/credentials", text);
    return fault();
  };
  EXPECT_THAT(fault_in("[default]\r\n\r\nhush\r\n"),
              AllOf(HasSubstr("credentials:3"), Not(HasSubstr("hush"))));
  EXPECT_THAT(fault_in("[default]\naws_secret_access_key=hush"),
              AllOf(HasSubstr("only one"), Not(HasSubstr("hush"))));
  EXPECT_THAT(fault_in("[default]\nsso_session=hush"),
              AllOf(HasSubstr("export-credentials"), Not(HasSubstr("hush"))));
  EXPECT_THAT(fault_in("[default]\nregion=a.b/c"), HasSubstr("no region's name"));
  EXPECT_THAT(fault_in("[default]\nmax_attempts=0"), HasSubstr("from 1 on"));
  variables["AWS_PROFILE"] = "absent";
  EXPECT_THAT(fault_in(""), HasSubstr("AWS_PROFILE names 'absent'"));
}

class BlockMemoryTest : public testing::Test {
 protected:
  BlockMemoryTest() {
    for (char& byte : content) byte = static_cast<char>(random());
  }

  std::string read(BlockMemory& memory, std::uint64_t offset, std::uint64_t size) {
    const auto fetch = [&](std::uint64_t start, std::span<std::byte> out) {
      ++fetches;
      if (is_down) throw IoError({}, "is down", "");
      ASSERT_LE(start + out.size(), content.size());
      std::ranges::copy(bytes_of(content).subspan(start, out.size()), out.begin());
    };
    std::string text(size, '\0');
    memory.read({1, content.size(), fetch}, offset, std::as_writable_bytes(std::span(text)));
    return text;
  }

  std::minstd_rand random{7};  // NOLINT(bugprone-random-generator-seed): the test must repeat.
  std::string content = std::string((20 * BlockMemory::kBlockBytes) + 5, '\0');
  int fetches = 0;
  bool is_down = false;
};

TEST_F(BlockMemoryTest, AnyReadGivesTheObjectsBytesHoweverLittleIsKept) {
  for (const std::size_t most_blocks : {1, 7, 100}) {
    BlockMemory memory(most_blocks);
    for (int i = 0; i < 200; ++i) {
      const std::uint64_t size = 1 + (random() % (1U << (random() % 21)));
      const std::uint64_t offset = std::min<std::uint64_t>(random() % content.size(), content.size() - size);
      ASSERT_TRUE(read(memory, offset, size) == content.substr(offset, size)) << offset << " " << size;
    }
  }
}

TEST_F(BlockMemoryTest, AScanDoublesItsRequestsAndAFailureIsNotKept) {
  BlockMemory memory;
  is_down = true;
  EXPECT_THROW(read(memory, 0, 5), IoError);
  is_down = false;
  fetches = 0;
  for (std::uint64_t offset = 0; offset + 1000 <= content.size(); offset += 1000) read(memory, offset, 1000);
  EXPECT_EQ(fetches, 6);  // Of 1, 1, 2, 4 and 8 blocks, and the rest.
}

TEST_F(BlockMemoryTest, LargerReadsAreKeptOnlyInAScan) {
  constexpr std::uint64_t kSize = 100'000;
  BlockMemory memory;
  for (int i = 0; i < 2; ++i) read(memory, 10 * kSize, kSize);
  EXPECT_EQ(fetches, 2);
  fetches = 0;
  for (std::uint64_t row = 0; row < 26; ++row) read(memory, row * kSize, kSize);
  EXPECT_EQ(fetches, 6);  // The first row, then 2, 2, 4 and 8 blocks, and the rest.
}

}  // namespace
}  // namespace shardwave::test
