// A shared file system, made of a local folder: preloaded, it counts the calls that reach the folder and
// makes them wait. It does nothing until slow_files_start() is called. There is no page cache, so every read
// waits. Page faults cannot be seen from here, so a mapping counts as one read of its whole length.

#undef _FORTIFY_SOURCE

#include <dirent.h>
#include <dlfcn.h>
#include <linux/fcntl.h>
#include <linux/fs.h>
#include <sys/mman.h>
#include <sys/types.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <new>
#include <thread>

namespace {

/// Shared with forked children.
struct Counters {
  std::atomic<std::int64_t> lookups;
  std::atomic<std::int64_t> reads;
  std::atomic<std::int64_t> read_bytes;
  /// In any one process.
  std::atomic<std::int64_t> most_open_files;
};

constexpr int kEntriesPerRead = 1024;
using Path = std::array<char, 8192>;

Counters* counters = nullptr;
Path slow_folder;
std::chrono::duration<double> lookup_time;
std::chrono::duration<double> read_time;
std::array<std::atomic<bool>, 1 << 20> slow_descriptors;
std::atomic<std::int64_t> open_files;
std::atomic<std::int64_t> listed_entries;

bool is_slow(int descriptor) {
  const auto index = static_cast<std::size_t>(descriptor);
  return index < slow_descriptors.size() && slow_descriptors[index];
}

bool is_slow(int base, const char* path) {
  if (counters == nullptr || path == nullptr || *path == 0) return false;
  Path whole{};
  if (*path != '/') {
    std::array<char, 32> link{"/proc/self/cwd"};
    if (base != AT_FDCWD) std::snprintf(link.data(), link.size(), "/proc/self/fd/%d", base);
    const ssize_t size = readlinkat(AT_FDCWD, link.data(), whole.data(), whole.size() / 2);
    if (size < 0) return false;
    std::snprintf(whole.data() + size, whole.size() / 2, "/%s", path);
    path = whole.data();
  }
  const std::size_t size = std::strlen(slow_folder.data());
  return std::strncmp(path, slow_folder.data(), size) == 0 && (path[size] == '/' || path[size] == 0);
}

bool look_up(int base, const char* path) {
  if (!is_slow(base, path)) return false;
  ++counters->lookups;
  std::this_thread::sleep_for(lookup_time);
  return true;
}

void note_open(int descriptor) {
  const auto index = static_cast<std::size_t>(descriptor);
  if (index >= slow_descriptors.size() || slow_descriptors[index].exchange(true)) return;
  const std::int64_t now = ++open_files;
  for (auto most = counters->most_open_files.load(); most < now;) {
    counters->most_open_files.compare_exchange_weak(most, now);
  }
}

void note_close(int descriptor) {
  if (is_slow(descriptor) && slow_descriptors[static_cast<std::size_t>(descriptor)].exchange(false))
    --open_files;
}

void wait_for_read() {
  ++counters->reads;
  std::this_thread::sleep_for(read_time);
}

template <typename Call>
ssize_t slow_read(int descriptor, Call call) {
  if (!is_slow(descriptor)) return call();
  wait_for_read();
  const ssize_t got = call();
  if (got > 0) counters->read_bytes += got;
  return got;
}

/// glibc reads a stream by calls that cannot be replaced, so this goes by what its buffer lacks.
template <typename Call>
std::size_t slow_stream_read(FILE* stream, std::size_t size, std::size_t count, Call call) {
  if (counters == nullptr || !is_slow(fileno(stream))) return call();
  if (static_cast<std::size_t>(stream->_IO_read_end - stream->_IO_read_ptr) < size * count) wait_for_read();
  const std::size_t got = call();
  counters->read_bytes += static_cast<std::int64_t>(got * size);
  return got;
}

int descriptor_of(int descriptor) { return descriptor; }
int descriptor_of(FILE* stream) { return stream == nullptr ? -1 : fileno(stream); }
int descriptor_of(DIR* folder) { return folder == nullptr ? -1 : dirfd(folder); }

template <typename Call>
auto slow_open(int base, const char* path, Call call) {
  const bool slow = look_up(base, path);
  const auto opened = call();
  if (slow) note_open(descriptor_of(opened));
  return opened;
}

template <typename Call>
ssize_t slow_read_with_flags(int descriptor, int flags, Call call) {
  if ((flags & RWF_NOWAIT) == 0 || !is_slow(descriptor)) return slow_read(descriptor, call);
  errno = EAGAIN;
  return -1;
}

void note_mapping(int descriptor, std::size_t size) {
  slow_read(descriptor, [size] { return static_cast<ssize_t>(size); });
}

void note_entry(DIR* folder) {
  if (is_slow(dirfd(folder)) && listed_entries++ % kEntriesPerRead == 0) wait_for_read();
}

}  // namespace

/// Call it once, before any thread uses the folder. Returns the counters.
extern "C" void* slow_files_start(const char* folder, double lookup_s, double read_s) {
  std::snprintf(slow_folder.data(), slow_folder.size(), "%s", folder);
  lookup_time = std::chrono::duration<double>(lookup_s);
  read_time = std::chrono::duration<double>(read_s);
  void* memory = mmap(nullptr, sizeof(Counters), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  return counters = new (memory) Counters{};
}

// Defines the symbol `name`, under another name in C++, since the headers declare each in a way of their own.
// In the body, call() is the real function. Arguments that are only passed on are words, as in a system call.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define REPLACE(Result, name, parameters, arguments, body)                                    \
  extern "C" Result slow_##name parameters asm(#name);                                        \
  extern "C" Result slow_##name parameters {                                                  \
    static const auto real = reinterpret_cast<Result(*) parameters>(dlsym(RTLD_NEXT, #name)); \
    const auto call = [&] { return real arguments; };                                         \
    return body;                                                                              \
  }
// NOLINTEND(bugprone-macro-parentheses)

using Word = std::intptr_t;
using Text = const char*;

#define OPEN(Result, name) \
  REPLACE(Result, name, (Text p, Word a, Word b), (p, a, b), slow_open(AT_FDCWD, p, call))
#define OPEN_AT(name) REPLACE(int, name, (int d, Text p, Word a, Word b), (d, p, a, b), slow_open(d, p, call))
#define LOOK_UP(name) REPLACE(Word, name, (Text p, Word a, Word b), (p, a, b), (look_up(AT_FDCWD, p), call()))
#define LOOK_UP_AT(name) \
  REPLACE(int, name, (int d, Text p, Word a, Word b, Word c), (d, p, a, b, c), (look_up(d, p), call()))
#define OLD_STAT(name) REPLACE(int, name, (int v, Text p, Word a), (v, p, a), (look_up(AT_FDCWD, p), call()))
#define OLD_STAT_AT(name) \
  REPLACE(int, name, (int v, int d, Text p, Word a, Word b), (v, d, p, a, b), (look_up(d, p), call()))
#define READ(name) \
  REPLACE(ssize_t, name, (int d, Word a, Word b, Word c, Word e), (d, a, b, c, e), slow_read(d, call))
#define READ_WITH_FLAGS(name)                                                     \
  REPLACE(ssize_t, name, (int d, Word a, Word b, Word c, int f), (d, a, b, c, f), \
          slow_read_with_flags(d, f, call))
#define READ_STREAM(name)                                                                   \
  REPLACE(std::size_t, name, (Word a, std::size_t s, std::size_t n, FILE* f), (a, s, n, f), \
          slow_stream_read(f, s, n, call))
#define MAP(name)                                                                                \
  REPLACE(void*, name, (Word a, std::size_t s, int b, int c, int d, Word e), (a, s, b, c, d, e), \
          (note_mapping(d, s), call()))
#define LIST(name) REPLACE(void*, name, (DIR * d), (d), (note_entry(d), call()))
#define CLOSE(Handle, name) REPLACE(int, name, (Handle h), (h), (note_close(descriptor_of(h)), call()))

// clang-format off
OPEN(int, open) OPEN(int, open64) OPEN(int, __open_2) OPEN(int, __open64_2)
OPEN(FILE*, fopen) OPEN(FILE*, fopen64) OPEN(DIR*, opendir)
OPEN_AT(openat) OPEN_AT(openat64) OPEN_AT(__openat_2) OPEN_AT(__openat64_2)
LOOK_UP(stat) LOOK_UP(stat64) LOOK_UP(lstat) LOOK_UP(lstat64) LOOK_UP(access) LOOK_UP(readlink)
LOOK_UP(realpath) LOOK_UP(__realpath_chk)
LOOK_UP_AT(fstatat) LOOK_UP_AT(fstatat64) LOOK_UP_AT(statx) LOOK_UP_AT(faccessat)
OLD_STAT(__xstat) OLD_STAT(__xstat64) OLD_STAT(__lxstat) OLD_STAT(__lxstat64)
OLD_STAT_AT(__fxstatat) OLD_STAT_AT(__fxstatat64)
READ(read) READ(pread) READ(pread64) READ(readv) READ(preadv) READ(preadv64) READ(getdents64)
READ(__read_chk) READ(__pread_chk) READ(__pread64_chk)
READ_WITH_FLAGS(preadv2) READ_WITH_FLAGS(preadv64v2)
READ_STREAM(fread) READ_STREAM(fread_unlocked)
MAP(mmap) MAP(mmap64) LIST(readdir) LIST(readdir64)
CLOSE(int, close) CLOSE(FILE*, fclose) CLOSE(DIR*, closedir)
    // clang-format on
