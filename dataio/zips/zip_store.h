#pragma once

#include <string_view>

#include "shardwave/dataio/io/storage.h"

namespace shardwave {

/// Whether a part of the path is named like a zip.
bool may_lead_into_zip(std::string_view path);

/// `outer`, in which each zip is also a folder: a.zip/b.wav and a.zip:b.wav are its member b.wav. So is each
/// pattern of zips, as zip_sets.h tells. A real folder that is named like a zip stays what it is.
const FileStore& with_zips(const FileStore& outer);

}  // namespace shardwave
