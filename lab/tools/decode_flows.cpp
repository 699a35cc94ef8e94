// usage: decode_flows SENDER FILE [SENDER FILE]...
// Prints the records of the datagrams in these files, one a line, as the collector decodes them.
// Damaged ones are listed on standard error.
#include <span>

#include <fmt/core.h>

#include "base/file.h"
#include "links/flows/decoder.h"

int main(int argc, char** argv) try {
    using namespace inquest;
    flows::Decoder decoder;
    flows::Decoded decoded;
    for (auto words = std::span(argv, argc).subspan(1); words.size() >= 2; words = words.subspan(2)) {
        const auto bytes = read_file(words[1], UINT16_MAX);
        try {
            decoder.decode({Prefix::parse(words[0]).address, 1, wall_ns(), bytes}, decoded);
        } catch (const Error& error) {
            fmt::print(stderr, "{} {}\n", words[1], error.what());
            continue;
        }
        for (bool more = true; more; more = decoder.decode_late_set(decoded)) {
            for (const auto& flow : decoded.records) {
                fmt::print("{} {} {} {} {} {} {} {} {} {} {} {}\n", decoded.sender.text(), flow.source.text(),
                           flow.destination.text(), flow.protocol, flow.source_port, flow.destination_port, flow.input,
                           flow.output, flow.packets, flow.bytes, flow.rate, flow.time.length_ns() / flows::kNsPerMs);
            }
        }
    }
    return 0;
} catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
}
