#include "shardwave/trainer/launch/network.h"

#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <memory>
#include <system_error>
#include <utility>

namespace shardwave {
namespace {

class Socket {
 public:
  Socket(int family, int type) : descriptor_(::socket(family, type | SOCK_CLOEXEC, 0)) {}
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;
  ~Socket() {
    if (descriptor_ >= 0) ::close(descriptor_);
  }

  int get() const { return descriptor_; }
  int release() { return std::exchange(descriptor_, -1); }

 private:
  int descriptor_;
};

std::string numeric(const sockaddr* address, socklen_t size) {
  std::array<char, NI_MAXHOST> text{};
  ::getnameinfo(address, size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
  return text.data();
}

std::optional<Route> route_in(int family, const std::string& host) {
  const addrinfo wanted{.ai_family = family, .ai_socktype = SOCK_DGRAM};
  addrinfo* found = nullptr;
  if (::getaddrinfo(host.c_str(), "9", &wanted, &found) != 0) return std::nullopt;
  const std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> owner(found, ::freeaddrinfo);
  for (; found != nullptr; found = found->ai_next) {
    // Connecting a datagram socket only makes the kernel choose the route.
    const Socket probe(family, SOCK_DGRAM);
    sockaddr_storage storage{};
    auto* own = reinterpret_cast<sockaddr*>(&storage);
    socklen_t size = sizeof storage;
    if (::connect(probe.get(), found->ai_addr, found->ai_addrlen) == 0 &&
        ::getsockname(probe.get(), own, &size) == 0)
      return Route{.from = numeric(own, size), .to = numeric(found->ai_addr, found->ai_addrlen)};
  }
  return std::nullopt;
}

}  // namespace

int listen_on_loopback(std::uint16_t port) {
  Socket listener(AF_INET, SOCK_STREAM);
  const sockaddr_in address{
      .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {.s_addr = htonl(INADDR_LOOPBACK)}};
  // The connections of a job that has just ended would hold the port for a minute.
  const int reuse = 1;
  if (listener.get() < 0 ||
      ::setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &reuse, sizeof reuse) != 0 ||
      ::bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      ::listen(listener.get(), SOMAXCONN) != 0)
    throw std::system_error(errno, std::generic_category());
  return listener.release();
}

std::optional<Route> route_to(const std::string& host) {
  std::optional<Route> route = route_in(AF_INET, host);
  if (!route) route = route_in(AF_INET6, host);
  if (route && (route->from.starts_with("127.") || route->from == "::1")) return std::nullopt;
  return route;
}

}  // namespace shardwave
