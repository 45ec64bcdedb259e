// A distant store, made of a near one: passes HTTP between two ports of loopback, late and at a limited rate.
// Usage: proxy SERVER_PORT DELAY_MS BYTES_PER_SECOND COUNTERS_FILE
// It prints its own port, and ends with its standard input. A rate of 0 is no limit. Requests must have no
// body.

#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <mutex>
#include <string>
#include <thread>

namespace {

using Clock = std::chrono::steady_clock;

/// The content of the counters' file.
struct Counters {
  std::atomic<std::int64_t> requests;
  std::atomic<std::int64_t> answer_bytes;
  std::atomic<std::int64_t> connections;
};

/// What all connections share.
class Link {
 public:
  explicit Link(double bytes_per_second) : bytes_per_second_(bytes_per_second) {}

  /// A limited link is shared out in small pieces, so that one long answer does not hold up the others.
  std::size_t piece_bytes() const { return bytes_per_second_ > 0 ? 64 << 10 : 1 << 20; }

  /// Waits until so many bytes have crossed, after all that came before them.
  void carry(ssize_t bytes) {
    if (bytes_per_second_ <= 0) return;
    // Without this credit, each late wake-up would leave the link idle.
    constexpr std::chrono::milliseconds kCredit(5);
    const std::chrono::duration<double> time(static_cast<double>(bytes) / bytes_per_second_);
    std::unique_lock lock(mutex_);
    const auto arrival = free_at_ =
        std::max(free_at_, Clock::now() - kCredit) + std::chrono::duration_cast<Clock::duration>(time);
    lock.unlock();
    std::this_thread::sleep_until(arrival);
  }

 private:
  double bytes_per_second_;
  std::mutex mutex_;
  Clock::time_point free_at_;
};

struct Route {
  int server_port;
  std::chrono::milliseconds delay;
  Link link;
  Counters* counters;
};

int checked(int result, const char* action) {
  if (result < 0) {
    std::perror(action);
    std::_Exit(1);
  }
  return result;
}

sockaddr_in loopback(int port) {
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(static_cast<std::uint16_t>(port));
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  return address;
}

void send_at_once(int socket) {
  const int on = 1;
  setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}

void pass_requests(int client, int server, const Route& route) {
  std::string pending;
  std::array<char, 4096> buffer{};
  for (ssize_t got = 0; (got = recv(client, buffer.data(), buffer.size(), 0)) > 0;) {
    pending.append(buffer.data(), static_cast<std::size_t>(got));
    for (std::size_t end = 0; (end = pending.find("\r\n\r\n")) != std::string::npos;
         pending.erase(0, end + 4)) {
      ++route.counters->requests;
      std::this_thread::sleep_for(route.delay);
      if (send(server, pending.data(), end + 4, 0) < 0) return;
    }
  }
}

/// Through a pipe, so that the bytes are never copied.
void pass_answers(int server, int client, Route& route) {
  std::array<int, 2> ends{};
  checked(pipe(ends.data()), "pipe");
  fcntl(ends[0], F_SETPIPE_SZ, route.link.piece_bytes());
  ssize_t left = 0;
  while (left == 0 && (left = splice(server, nullptr, ends[1], nullptr, route.link.piece_bytes(), 0)) > 0) {
    route.link.carry(left);
    route.counters->answer_bytes += left;
    for (ssize_t sent = 0; left > 0; left -= sent) {
      sent = splice(ends[0], nullptr, client, nullptr, static_cast<std::size_t>(left), 0);
      if (sent <= 0) break;
    }
  }
  shutdown(client, SHUT_RDWR);
  close(ends[0]);
  close(ends[1]);
}

void serve(int client, Route& route) {
  ++route.counters->connections;
  std::this_thread::sleep_for(route.delay);
  const int server = checked(socket(AF_INET, SOCK_STREAM, 0), "socket");
  const sockaddr_in address = loopback(route.server_port);
  if (connect(server, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) {
    send_at_once(client);
    send_at_once(server);
    const std::jthread answers(pass_answers, server, client, std::ref(route));
    pass_requests(client, server, route);
    shutdown(server, SHUT_RDWR);
  }
  close(server);
  close(client);
}

Counters* map_counters(const char* path) {
  const int file = checked(open(path, O_RDWR | O_CREAT | O_TRUNC, 0644), path);
  checked(ftruncate(file, sizeof(Counters)), path);
  void* memory = mmap(nullptr, sizeof(Counters), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  checked(memory == MAP_FAILED ? -1 : 0, path);
  return static_cast<Counters*>(memory);
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 5) {
    std::fputs("Usage: proxy SERVER_PORT DELAY_MS BYTES_PER_SECOND COUNTERS_FILE\n", stderr);
    return 2;
  }
  std::signal(SIGPIPE, SIG_IGN);
  Route route{.server_port = std::stoi(arguments[1]),
              .delay = std::chrono::milliseconds(std::stoi(arguments[2])),
              .link = Link(std::stod(arguments[3])),
              .counters = map_counters(arguments[4])};

  const int listener = checked(socket(AF_INET, SOCK_STREAM, 0), "socket");
  sockaddr_in address = loopback(0);
  socklen_t size = sizeof address;
  checked(bind(listener, reinterpret_cast<sockaddr*>(&address), size), "bind");
  checked(listen(listener, SOMAXCONN), "listen");
  checked(getsockname(listener, reinterpret_cast<sockaddr*>(&address), &size), "getsockname");
  std::printf("%d\n", ntohs(address.sin_port));
  std::fflush(stdout);

  std::thread([&] {
    while (true)
      std::thread(serve, checked(accept(listener, nullptr, nullptr), "accept"), std::ref(route)).detach();
  }).detach();
  while (std::getchar() != EOF) {
  }
  std::_Exit(0);
}
