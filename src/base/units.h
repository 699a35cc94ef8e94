#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace inquest {

// "250us", "1.5 s", "10m", "1h30m", "400d". A bare number has no unit and is refused.
std::optional<std::int64_t> parse_duration_ns(std::string_view text);

// "500 MB", "2GiB".
std::optional<std::uint64_t> parse_bytes(std::string_view text);

// "80 Mbit/s", "10Gbps", "125 MB/s".
std::optional<double> parse_bits_per_second(std::string_view text);

// Three significant digits and decimal prefixes: "1.50 GB", "80.0 Mbit/s", "12.3k", "4.20 ms".
std::string format_bytes(double bytes);
std::string format_bits_per_second(double rate);
std::string format_count(double count);
std::string format_duration_ns(double ns);

// "93.1%". What is less than all never reads as 100%: it gets more digits, and is rounded down.
std::string format_share(double share);

// "45s", "2m 5s", "3d 4h".
std::string format_seconds(std::int64_t seconds);

}  // namespace inquest
