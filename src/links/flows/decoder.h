#pragma once

#include <list>
#include <string>

#include "links/flows/bounded_map.h"
#include "links/flows/record_template.h"

namespace inquest::flows {

struct Datagram {
    Address sender;
    std::uint16_t port = 0;
    std::int64_t arrived_ns = 0;
    std::string_view bytes;
};

struct Decoded {
    Address sender;
    Format format = Format::sflow;
    std::vector<FlowRecord> records;
    std::uint32_t announced_rate = 0;  // By an options record.
};

// Decodes all four formats, and remembers what exporters have said of their templates and sampling, in bounded memory.
class Decoder {
public:
    // A damaged datagram is bad input.
    void decode(const Datagram& datagram, Decoded& decoded);

    // Decodes one of the sets whose template has come since they did. False if none is left.
    bool decode_late_set(Decoded& decoded);

    // The number of sets that were given up since the last call, because their template never came.
    std::uint64_t take_lost_sets(std::int64_t now_ns);

    std::size_t sets_waiting_from(const Address& sender) const;

private:
    // One address may run several exporters, which their ports tell apart. Others change their port all the time. So
    // what a session says is also kept under port 0, for those that have not said it themselves.
    struct Session {
        Address sender;
        Format format;
        std::uint32_t domain;
        std::uint16_t port;

        Session any_port() const { return {sender, format, domain, 0}; }
        Session any_domain() const { return {sender, format, UINT32_MAX, 0}; }
        auto operator<=>(const Session&) const = default;
    };

    struct Message {
        Session session;
        ExportClock clock;
        std::uint32_t progress;  // What begins anew at a restart: v9's uptime, or IPFIX's sequence number.

        bool shows_restart_since(const Message& earlier) const;
    };

    // Datagrams are numbered as they come. What was learnt from earlier ones than these was said before a restart.
    struct Trust {
        std::uint64_t own_from = 0;
        std::uint64_t others_from = 0;

        bool covers(const Session& owner, std::uint64_t number) const {
            return number >= (owner.port != 0 ? own_from : others_from);
        }
    };

    struct LatestFlows {
        Message message;
        std::uint64_t number;
        Trust trust;
    };

    template <class Value>
    struct Learnt {
        Value value;
        std::uint64_t number;
    };

    enum class Option : std::uint8_t { sampler_rate, interface_rate, general_rate, latest_rate, boot_ms };
    using OptionKey = std::tuple<Session, Option, std::uint64_t>;

    struct WaitingSet {
        Message message;
        std::uint16_t id;
        std::string bytes;

        std::size_t cost() const { return bytes.size() + 256; }
    };

    void decode_message(const Datagram& datagram, Decoded& decoded);
    void notice_restart(const Message& message);
    const RecordTemplate* find_template(const Session& session, std::uint16_t id, Trust trust);
    std::uint64_t find_option(const Session& session, Option option, std::uint64_t about, Trust trust);
    std::uint32_t find_rate(const Session& session, const RecordFields& fields, Trust trust);
    void learn_template(const Message& message, const RecordTemplate& layout);
    void learn_options(const Session& session, const RecordFields& fields, Decoded& decoded);
    bool decode_set(const Message& message, std::uint16_t id, std::string_view set, Decoded& decoded);
    void give_up_oldest();

    std::uint64_t number_ = 0;
    BoundedMap<Session, LatestFlows, 8192> latest_;
    BoundedMap<std::pair<Session, std::uint16_t>, Learnt<RecordTemplate>, 16384> templates_;
    BoundedMap<OptionKey, Learnt<std::uint64_t>, 32768> options_;
    std::list<WaitingSet> waiting_;
    std::list<WaitingSet> ready_;
    std::size_t waiting_bytes_ = 0;
    std::uint64_t lost_sets_ = 0;
};

}  // namespace inquest::flows
