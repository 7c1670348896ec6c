// Include toml++ only through this, so that all copies of its inline functions are alike.

#pragma once

// Malformed input such as "[=" fails toml++'s assertions just before it would be reported, and
// under NDEBUG they turn into assumptions.
#pragma push_macro("NDEBUG")
#undef NDEBUG
#define TOML_ASSERT(condition) static_cast<void>(0)
#include <toml++/toml.h>
#pragma pop_macro("NDEBUG")

namespace ridge::autotune {

/// Throws `Error`, naming the place in `path`.
toml::table parseToml(std::string_view text, const std::string &path);

} // namespace ridge::autotune
