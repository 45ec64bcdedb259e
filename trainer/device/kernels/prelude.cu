// NVRTC has no standard library. This is as much of one as the kernels and RandomKey use.
namespace std {

using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned int;
using uint64_t = unsigned long;
using int64_t = long;

using ::cos;
using ::log;
using ::sin;
using ::sqrt;

template <class To, class From>
To bit_cast(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

namespace numbers {
constexpr double pi = 3.141592653589793238462643383279502884;
}

// Only so that RandomKey compiles. No kernel names a purpose.
struct string_view {
  const char* first;
  uint64_t count;

  constexpr uint64_t size() const { return count; }
  constexpr const char* begin() const { return first; }
  constexpr const char* end() const { return first + count; }
};

}  // namespace std
