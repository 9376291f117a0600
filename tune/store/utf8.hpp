#pragma once

#include <string_view>

namespace tune {

/// Whether `text` is valid UTF-8, so that JSON can hold it as it is.
bool is_utf8(std::string_view text);

}  // namespace tune
