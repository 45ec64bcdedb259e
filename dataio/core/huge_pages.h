#pragma once

#include <cstddef>
#include <memory>

namespace shardwave {

/// Like allocate_bytes(), for memory that will all be written. Where it is large, the kernel is asked for
/// huge pages, which take a few faults in place of thousands.
std::shared_ptr<std::byte> allocate_in_huge_pages(std::size_t size);

}  // namespace shardwave
