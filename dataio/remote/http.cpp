#include "shardwave/dataio/remote/http.h"

#include <fmt/core.h>
#include <netinet/in.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <memory>
#include <mutex>
#include <new>
#include <optional>

#include "shardwave/dataio/core/per_process.h"
#include "shardwave/dataio/core/text.h"
#include "shardwave/dataio/core/waiting_work.h"
#include "shardwave/dataio/remote/curl_library.h"
#include "shardwave/dataio/remote/fork_guard.h"

namespace shardwave {
namespace {

using Clock = std::chrono::steady_clock;

template <class Handle, auto Free>
struct CurlFree {
  // NOLINTNEXTLINE(bugprone-exception-escape): a handle exists only once the library is loaded.
  void operator()(Handle* handle) const noexcept { (curl().*Free)(handle); }
};
template <class Handle, auto Free>
using CurlPtr = std::unique_ptr<Handle, CurlFree<Handle, Free>>;

/// Keeps its sockets open from one request to the next.
struct Client {
  CurlPtr<CURLM, &Curl::multi_cleanup> multi{curl().multi_init()};
  CurlPtr<CURL, &Curl::easy_cleanup> easy{curl().easy_init()};
};

class IdleClients {
 public:
  Client take() {
    if (const std::scoped_lock lock(mutex_); !idle_.empty()) {
      Client client = std::move(idle_.back());
      idle_.pop_back();
      return client;
    }
    Client client;
    if (!client.multi || !client.easy) throw std::bad_alloc();
    return client;
  }

  void give_back(Client client) {
    const std::scoped_lock lock(mutex_);
    if (std::ssize(idle_) < most_idle_) idle_.push_back(std::move(client));
  }

 private:
  int most_idle_ = most_reads_under_way();
  std::mutex mutex_;
  std::vector<Client> idle_;
};

HttpFault fault_of(CURLcode code) {
  switch (code) {
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
    case CURLE_SSL_CONNECT_ERROR:
      return HttpFault::kUnreachable;
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
      return HttpFault::kUntrusted;
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_URL_MALFORMAT:
      return HttpFault::kLasting;
    default:
      return HttpFault::kBroken;
  }
}

/// One request. It is driven step by step, so that the waits lie outside the ForkGuard.
class Exchange {
 public:
  Exchange(const HttpRequest& request, const TakeBody& take) : request_(request), take_(take) {}

  HttpResponse run() && {
    Client client = start();
    std::optional<CURLcode> code = step(client);
    while (!code && Clock::now() < deadline_) {
      curl().multi_poll(client.multi.get(), nullptr, 0, 250, nullptr);
      code = step(client);
    }
    finish(std::move(client));
    if (thrown_) std::rethrow_exception(thrown_);
    judge(code);
    return std::move(response_);
  }

 private:
  Client start() {
    const ForkGuard guard;
    Client client = of_this_process<IdleClients>().take();
    for (const std::string& header : request_.headers) {
      curl_slist* longer = curl().slist_append(headers_.get(), header.c_str());
      if (longer == nullptr) throw std::bad_alloc();
      if (!headers_) headers_.reset(longer);
    }
    const auto set = [&](CURLoption option, auto value) {
      curl().easy_setopt(client.easy.get(), option, value);
    };
    set(CURLOPT_URL, request_.url.c_str());
    set(CURLOPT_HTTPHEADER, headers_.get());
    set(CURLOPT_USERAGENT, "shardwave");
    set(CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    set(CURLOPT_BUFFERSIZE, 256L * 1024);
    set(CURLOPT_ERRORBUFFER, reason_.data());
    set(CURLOPT_HEADERFUNCTION, &receive<&Exchange::add_header>);
    set(CURLOPT_HEADERDATA, this);
    set(CURLOPT_WRITEFUNCTION, &receive<&Exchange::add_body>);
    set(CURLOPT_WRITEDATA, this);
    set(CURLOPT_OPENSOCKETFUNCTION, &open_socket);
    set(CURLOPT_OPENSOCKETDATA, this);
    if (!request_.ca_bundle.empty()) set(CURLOPT_CAINFO, request_.ca_bundle.c_str());
    if (curl().multi_add_handle(client.multi.get(), client.easy.get()) != CURLM_OK) throw std::bad_alloc();
    deadline_ = Clock::now() + request_.patience;
    return client;
  }

  /// Empty while the request goes on.
  static std::optional<CURLcode> step(const Client& client) {
    const ForkGuard guard;
    int count = 0;
    if (curl().multi_perform(client.multi.get(), &count) != CURLM_OK) return CURLE_OUT_OF_MEMORY;
    const CURLMsg* message = curl().multi_info_read(client.multi.get(), &count);
    return message == nullptr ? std::nullopt : std::optional(message->data.result);
  }

  void finish(Client&& client) {
    const ForkGuard guard;
    const char* location = nullptr;
    curl().easy_getinfo(client.easy.get(), CURLINFO_REDIRECT_URL, &location);
    if (location != nullptr) response_.location = location;
    curl().multi_remove_handle(client.multi.get(), client.easy.get());
    curl().easy_reset(client.easy.get());
    of_this_process<IdleClients>().give_back(std::move(client));
  }

  void judge(std::optional<CURLcode> code) {
    const auto fail = [&](HttpFault fault, std::string text) {
      response_.fault = fault;
      response_.fault_text = std::move(text);
    };
    if (has_enough_) return;
    if (!code) {
      fail(response_.status == 0 ? HttpFault::kUnreachable : HttpFault::kBroken,
           fmt::format("the server stalled for {} s",
                       std::chrono::duration<double>(request_.patience).count()));
    } else if (met_metadata_address_ && response_.status == 0) {
      fail(HttpFault::kLasting, "it leads to a cloud's metadata address, which is never contacted");
    } else if (*code != CURLE_OK) {
      fail(fault_of(*code), reason_.front() != '\0' ? reason_.data() : curl().easy_strerror(*code));
    } else if (response_.status == 0) {
      fail(HttpFault::kBroken, "the answer broke off");
    }
  }

  bool add_header(std::string_view line) {
    if (line.starts_with("HTTP/")) {
      response_ = {};
      const std::string_view rest = line.substr(std::min(line.find(' '), line.size()));
      announced_status_ = static_cast<int>(std::strtol(std::string(rest.substr(0, 4)).c_str(), nullptr, 10));
    } else if (const std::size_t colon = line.find(':'); colon != std::string_view::npos) {
      response_.headers[lower_case(line.substr(0, colon))] = trimmed(line.substr(colon + 1));
    } else if (trimmed(line).empty()) {
      response_.status = announced_status_;
    }
    constexpr std::size_t kMostHeaders = 1000;
    return response_.headers.size() < kMostHeaders;
  }

  bool add_body(std::string_view piece) {
    constexpr std::size_t kSignOfLifeBytes = 1U << 14U;
    constexpr std::size_t kComplaintBytes = 1U << 16U;
    unnoted_bytes_ += piece.size();
    if (unnoted_bytes_ >= kSignOfLifeBytes) {
      unnoted_bytes_ = 0;
      deadline_ = Clock::now() + request_.patience;
    }
    has_enough_ = response_.is_success() ? !take_(response_, bytes_of(piece))
                                         : response_.complaint.append(piece).size() > kComplaintBytes;
    return !has_enough_;
  }

  template <bool (Exchange::*Add)(std::string_view)>
  // NOLINTNEXTLINE(readability-non-const-parameter): libcurl's signature.
  static std::size_t receive(char* data, std::size_t /*one*/, std::size_t size, void* self) noexcept {
    Exchange& exchange = *static_cast<Exchange*>(self);
    try {
      return (exchange.*Add)({data, size}) ? size : 0;
    } catch (...) {
      exchange.thrown_ = std::current_exception();
      return 0;
    }
  }

  static curl_socket_t open_socket(void* self, curlsocktype /*purpose*/, curl_sockaddr* to) noexcept {
    if (!is_metadata_address(to->addr))
      return ::socket(to->family, to->socktype | SOCK_CLOEXEC, to->protocol);
    static_cast<Exchange*>(self)->met_metadata_address_ = true;
    return CURL_SOCKET_BAD;
  }

  const HttpRequest& request_;
  const TakeBody& take_;
  CurlPtr<curl_slist, &Curl::slist_free_all> headers_;
  std::array<char, CURL_ERROR_SIZE> reason_{};
  HttpResponse response_;
  int announced_status_ = 0;
  Clock::time_point deadline_;
  std::size_t unnoted_bytes_ = 0;
  bool has_enough_ = false;
  bool met_metadata_address_ = false;
  std::exception_ptr thrown_;
};

}  // namespace

std::string HttpResponse::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

HttpResponse http_get(const HttpRequest& request, const TakeBody& take) {
  return Exchange(request, take).run();
}

bool is_metadata_address(const sockaddr& address) {
  using namespace std::string_view_literals;
  const auto is_metadata = [](std::string_view ipv4) {
    return ipv4.starts_with("\xA9\xFE") || ipv4 == "\x64\x64\x64\xC8";  // 169.254/16, and Alibaba's.
  };
  if (address.sa_family == AF_INET)
    return is_metadata(text_of(record_bytes(reinterpret_cast<const sockaddr_in&>(address).sin_addr.s_addr)));
  if (address.sa_family != AF_INET6) return false;
  const in6_addr& ipv6 = reinterpret_cast<const sockaddr_in6&>(address).sin6_addr;
  const std::string_view bytes(reinterpret_cast<const char*>(&ipv6), sizeof ipv6);
  if (IN6_IS_ADDR_V4MAPPED(&ipv6)) return is_metadata(bytes.substr(12));
  // fd00:ec2::/32 is Amazon's, and fd20:ce::/32 Google's.
  return IN6_IS_ADDR_LINKLOCAL(&ipv6) || bytes.starts_with("\xFD\x00\x0E\xC2"sv) ||
         bytes.starts_with("\xFD\x20\x00\xCE"sv);
}

}  // namespace shardwave
