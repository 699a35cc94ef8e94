#include "links/flows/decoder.h"

#include <algorithm>
#include <utility>

#include "links/flows/netflow5.h"
#include "links/flows/sflow.h"

namespace inquest::flows {
namespace {

constexpr std::uint16_t kFirstDataSet = 256;
constexpr std::size_t kMostWaitingBytes = 16 << 20;

// Routers repeat their templates every 30 minutes at the least.
constexpr std::int64_t kLongestWaitNs = 35 * kMinute * kNsPerSecond;

struct Set {
    std::uint16_t id;
    std::string_view bytes;
    std::vector<RecordTemplate> templates;
};

std::vector<Set> read_sets(WireReader reader, Format format) {
    const unsigned template_set = format == Format::ipfix ? 2 : 0;
    std::vector<Set> sets;
    while (!reader.only_padding_is_left()) {
        const auto id = reader.u16();
        const auto size = reader.u16();
        if (size < 4) {
            throw bad_input("a set is shorter than its own header");
        }
        auto& set = sets.emplace_back(Set{id, reader.take(size - 4)});
        if (id == template_set || id == template_set + 1) {
            set.templates = read_templates(set.bytes, format, id != template_set);
        }
    }
    return sets;
}

// UDP's checksum is weak, and a template may be out of date. One absurd count would outweigh all true ones.
void check_physics(const FlowRecord& record) {
    constexpr double kLargestPacketBytes = 1 << 19;
    constexpr double kFastestBytesPerSecond = 1e12;
    const auto bytes = static_cast<double>(record.bytes);
    const auto packets = static_cast<double>(record.packets);
    const double seconds = 1 + static_cast<double>(record.time.length_ns()) / kNsPerSecond;
    if ((packets > 0 && bytes > packets * kLargestPacketBytes) ||
        std::max(bytes, packets) * std::max(record.rate, 1U) > kFastestBytesPerSecond * seconds) {
        throw bad_input("a record counts more than any link can carry");
    }
}

void begin(Decoded& decoded, const Address& sender, Format format) {
    decoded.sender = sender;
    decoded.format = format;
    decoded.records.clear();
    decoded.announced_rate = 0;
}

}  // namespace

void Decoder::decode(const Datagram& datagram, Decoded& decoded) {
    WireReader header(datagram.bytes);
    const auto version = header.u16();
    if (version == 0 && header.u16() == 5) {
        begin(decoded, datagram.sender, Format::sflow);
        decode_sflow(datagram.bytes, datagram.arrived_ns, decoded.records);
    } else if (version == 5) {
        begin(decoded, datagram.sender, Format::netflow5);
        decode_netflow5(datagram.bytes, datagram.arrived_ns, decoded.records);
    } else if (version == 9 || version == 10) {
        begin(decoded, datagram.sender, version == 9 ? Format::netflow9 : Format::ipfix);
        decode_message(datagram, decoded);
    } else {
        throw bad_input("it is not sFlow v5, NetFlow v5 or v9, or IPFIX");
    }
    std::ranges::for_each(decoded.records, check_physics);
}

void Decoder::decode_message(const Datagram& datagram, Decoded& decoded) {
    const bool is_ipfix = decoded.format == Format::ipfix;
    WireReader reader(datagram.bytes);
    reader.u16();  // The version.
    if (const auto length = reader.u16(); is_ipfix) {
        reader = WireReader(reader.take(std::max<std::size_t>(length, 4) - 4));
    }
    ExportClock clock{.arrived_ns = datagram.arrived_ns};
    clock.uptime_ms = is_ipfix ? std::nullopt : std::optional(reader.u32());
    clock.export_seconds = reader.u32();
    const auto sequence = reader.u32();
    const Message message{
        {datagram.sender, decoded.format, reader.u32(), datagram.port}, clock, clock.uptime_ms.value_or(sequence)};
    const auto sets = read_sets(reader, decoded.format);

    ++number_;
    // Some exporters number their options apart from their flows.
    if (std::ranges::any_of(sets, [&](const Set& set) {
            const auto* layout = find_template(message.session, set.id, {});
            return set.id >= kFirstDataSet && (layout == nullptr || !layout->is_options);
        })) {
        notice_restart(message);
    }
    for (const auto& set : sets) {
        for (const auto& layout : set.templates) {
            learn_template(message, layout);
        }
        if (set.id >= kFirstDataSet && !decode_set(message, set.id, set.bytes, decoded)) {
            waiting_bytes_ += waiting_.emplace_back(WaitingSet{message, set.id, std::string(set.bytes)}).cost();
            while (waiting_bytes_ > kMostWaitingBytes) {
                give_up_oldest();
            }
        }
    }
}

bool Decoder::Message::shows_restart_since(const Message& earlier) const {
    constexpr std::uint32_t kAboutToWrap = 0xf000'0000;
    return clock.export_seconds > earlier.clock.export_seconds && progress < earlier.progress / 2 &&
           earlier.progress < kAboutToWrap;
}

void Decoder::notice_restart(const Message& message) {
    LatestFlows next{message, number_};
    if (const auto* own = latest_.find(message.session)) {
        next.trust = message.shows_restart_since(own->message) ? Trust{own->number + 1, own->number + 1} : own->trust;
    } else if (const auto* other = latest_.find(message.session.any_port())) {
        // It may also be a younger exporter beside the other, so what it has said itself still holds.
        next.trust.others_from =
            message.shows_restart_since(other->message) ? other->number + 1 : other->trust.others_from;
    }
    latest_.put(message.session, next);
    latest_.put(message.session.any_port(), next);
}

const RecordTemplate* Decoder::find_template(const Session& session, std::uint16_t id, Trust trust) {
    for (const auto& owner : {session, session.any_port()}) {
        if (const auto* found = templates_.find({owner, id}); found != nullptr && trust.covers(owner, found->number)) {
            return &found->value;
        }
    }
    return nullptr;
}

std::uint64_t Decoder::find_option(const Session& session, Option option, std::uint64_t about, Trust trust) {
    // A chassis may announce its samplers in one domain, and use them in those of its line cards.
    for (const auto& owner : {session, session.any_port(), session.any_domain()}) {
        if (const auto* found = options_.find({owner, option, about});
            found != nullptr && trust.covers(owner, found->number)) {
            return found->value;
        }
    }
    return 0;
}

std::uint32_t Decoder::find_rate(const Session& session, const RecordFields& fields, Trust trust) {
    std::uint32_t rate = fields.rate();
    const auto or_else = [&](Option option, std::uint64_t about) {
        rate = rate != 0 ? rate : find_option(session, option, about, trust);
    };
    if (fields.has(Field::sampler)) {
        or_else(Option::sampler_rate, fields.number(Field::sampler));
    }
    or_else(Option::interface_rate, fields.number(fields.number(Field::direction) == 1 ? Field::output : Field::input));
    or_else(Option::general_rate, 0);
    if (!fields.has(Field::sampler)) {
        or_else(Option::latest_rate, 0);
    }
    return rate;
}

void Decoder::learn_template(const Message& message, const RecordTemplate& layout) {
    const auto shared = message.session.any_port();
    templates_.put({message.session, layout.id}, {layout, number_});
    templates_.put({shared, layout.id}, {layout, number_});
    for (auto next = waiting_.begin(); next != waiting_.end();) {
        const auto set = next++;
        if (set->id == layout.id && set->message.session.any_port() == shared) {
            waiting_bytes_ -= set->cost();
            if (message.shows_restart_since(set->message)) {
                waiting_.erase(set);
                ++lost_sets_;
            } else {
                ready_.splice(ready_.end(), waiting_, set);
            }
        }
    }
}

void Decoder::learn_options(const Session& session, const RecordFields& fields, Decoded& decoded) {
    const auto learn = [&](Option option, std::uint64_t about, std::uint64_t value) {
        options_.put({session, option, about}, {value, number_});
        options_.put({session.any_port(), option, about}, {value, number_});
        if (option != Option::boot_ms) {
            options_.put({session.any_domain(), option, about}, {value, number_});
        }
    };
    if (fields.has(Field::boot_ms)) {
        learn(Option::boot_ms, 0, fields.number(Field::boot_ms));
    }
    const auto rate = fields.rate();
    if (rate == 0) {
        return;
    }
    if (fields.has(Field::sampler)) {
        learn(Option::sampler_rate, fields.number(Field::sampler), rate);
    } else if (fields.number(Field::input) != 0) {
        learn(Option::interface_rate, fields.number(Field::input), rate);
    } else {
        learn(Option::general_rate, 0, rate);
    }
    learn(Option::latest_rate, 0, rate);
    decoded.announced_rate = rate;
}

bool Decoder::decode_set(const Message& message, std::uint16_t id, std::string_view set, Decoded& decoded) {
    const Session& session = message.session;
    const auto* latest = latest_.find(session);
    const auto trust = latest != nullptr ? latest->trust : Trust{};
    const auto* layout = find_template(session, id, trust);
    if (layout == nullptr) {
        return false;
    }
    auto clock = message.clock;
    if (const auto boot_ms = find_option(session, Option::boot_ms, 0, trust); boot_ms != 0 && !clock.uptime_ms) {
        clock.uptime_ms = clock.export_ms() - boot_ms;
    }
    RecordFields fields;
    for (WireReader reader(set); reader.left() >= layout->least_size && !reader.only_padding_is_left();) {
        fields.read(reader, *layout);
        if (layout->is_options) {
            learn_options(session, fields, decoded);
        } else {
            fields.add_flows({.format = session.format, .rate = find_rate(session, fields, trust)}, clock,
                             decoded.records);
        }
    }
    return true;
}

bool Decoder::decode_late_set(Decoded& decoded) {
    while (!ready_.empty()) {
        const auto set = std::move(ready_.front());
        ready_.pop_front();
        begin(decoded, set.message.session.sender, set.message.session.format);
        try {
            if (decode_set(set.message, set.id, set.bytes, decoded)) {
                std::ranges::for_each(decoded.records, check_physics);
                return true;
            }
            ++lost_sets_;
        } catch (const Error&) {
            ++lost_sets_;
        }
    }
    return false;
}

void Decoder::give_up_oldest() {
    waiting_bytes_ -= waiting_.front().cost();
    waiting_.pop_front();
    ++lost_sets_;
}

std::uint64_t Decoder::take_lost_sets(std::int64_t now_ns) {
    while (!waiting_.empty() && waiting_.front().message.clock.arrived_ns + kLongestWaitNs < now_ns) {
        give_up_oldest();
    }
    return std::exchange(lost_sets_, 0);
}

std::size_t Decoder::sets_waiting_from(const Address& sender) const {
    return std::ranges::count(waiting_, sender, [](const WaitingSet& set) { return set.message.session.sender; });
}

}  // namespace inquest::flows
