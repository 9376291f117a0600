// The compiled part of fmt, for programs that are linked statically: conda-forge has only a shared
// library, and FMT_HEADER_ONLY would compile this again in every file.

#include <fmt/format-inl.h>

template auto fmt::locale_ref::get<std::locale>() const -> std::locale;
template auto fmt::detail::thousands_sep_impl(locale_ref) -> thousands_sep_result<char>;
template auto fmt::detail::decimal_point_impl(locale_ref) -> char;
template auto fmt::detail::dragonbox::to_decimal(float) noexcept -> decimal_fp<float>;
template auto fmt::detail::dragonbox::to_decimal(double) noexcept -> decimal_fp<double>;
