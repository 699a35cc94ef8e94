#include <fmt/core.h>

#include "links/model/readers.h"

namespace inquest {

std::string_view Network::peer_name(std::string_view address) const {
    const auto parsed = Address::parse(address);
    for (int bits = 128; parsed && !peers.empty() && bits >= 0; --bits) {
        if (const auto found = peers.find(Prefix::around(*parsed, bits)); found != peers.end()) {
            return found->second;
        }
    }
    return {};
}

void read_flows(const Section& file, Network& network) {
    const auto section = file.section("flows");
    if (!section) {
        return;
    }
    section->allow({"listen"});
    section->each_text("listen", [&](const std::string& text) {
        const auto where = ListenAddress::parse(text);
        if (where.port == 0) {
            throw bad_input("switches need a fixed port to send to", "write listen = \"10.5.2.5:4739\"");
        }
        network.flows_listen.emplace(where.text(), where);
    });
    if (network.flows_listen.empty()) {
        throw section->error("listen", "[flows] needs an address in 'listen'", "write listen = \"10.5.2.5:4739\"");
    }
}

void read_peers(const Section& file, Network& network) {
    const auto section = file.section("peers");
    for (const auto& name : section ? section->keys() : std::vector<std::string>{}) {
        if (name.empty() || name != printable(name) || name.starts_with('(')) {
            throw section->error(name, fmt::format("'{}' cannot be the name of a peer", name),
                                 "use a name that does not start with a bracket");
        }
        section->each_text(name, [&](const std::string& text) {
            if (const auto& first = network.peers.emplace(Prefix::parse(text), name).first->second; first != name) {
                throw bad_input(fmt::format("{} has two names, '{}' and '{}'", text, first, name));
            }
        });
    }
}

}  // namespace inquest
