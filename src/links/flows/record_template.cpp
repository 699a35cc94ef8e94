#include "links/flows/record_template.h"

#include <linux/if_ether.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "links/flows/packet_header.h"

namespace inquest::flows {
namespace {

constexpr std::uint16_t kVariableSize = 65535;
constexpr std::uint16_t kFirstTemplateId = 256;
constexpr std::size_t kMostFields = 512;
constexpr std::uint32_t kReverseEnterprise = 29305;  // RFC 5103.

// By IANA's numbers, of which NetFlow v9's are the first.
Field field_numbered(std::uint16_t number) {
    switch (number) {
        case 1: return Field::bytes;
        case 2: return Field::packets;
        case 4: return Field::protocol;
        case 7:
        case 180:
        case 182: return Field::source_port;
        case 8: return Field::source4;
        case 10: return Field::input;
        case 11:
        case 181:
        case 183: return Field::destination_port;
        case 12: return Field::destination4;
        case 14: return Field::output;
        case 21: return Field::end_uptime;
        case 22: return Field::start_uptime;
        case 23: return Field::out_bytes;
        case 24: return Field::out_packets;
        case 27: return Field::source6;
        case 28: return Field::destination6;
        case 34:
        case 50: return Field::rate;
        case 48:
        case 302: return Field::sampler;
        case 60: return Field::ip_version;
        case 61: return Field::direction;
        case 85: return Field::total_bytes;
        case 86: return Field::total_packets;
        case 89: return Field::forwarding_status;
        case 150: return Field::start_seconds;
        case 151: return Field::end_seconds;
        case 152: return Field::start_ms;
        case 153: return Field::end_ms;
        case 154:
        case 156: return Field::start_ntp;
        case 155:
        case 157: return Field::end_ntp;
        case 158: return Field::start_age_us;
        case 159: return Field::end_age_us;
        case 160: return Field::boot_ms;
        case 161: return Field::duration_ms;
        case 231: return Field::initiator_bytes;
        case 232: return Field::reverse_bytes;
        case 298: return Field::initiator_packets;
        case 299: return Field::reverse_packets;
        case 305: return Field::packet_interval;
        case 306: return Field::packet_space;
        case 309: return Field::sample_size;
        case 310: return Field::population;
        case 311: return Field::probability;
        case 312: return Field::frame_size;
        case 313: return Field::ip_section;
        case 315: return Field::frame_section;
        case 323: return Field::event_ms;
        case 352: return Field::frame_bytes;
        default: return Field::unused;
    }
}

Field reverse_of(Field field) {
    return field == Field::bytes || field == Field::total_bytes       ? Field::reverse_bytes
           : field == Field::packets || field == Field::total_packets ? Field::reverse_packets
                                                                      : Field::unused;
}

bool can_have_size(Field field, std::uint16_t size) {
    switch (field) {
        case Field::source4:
        case Field::destination4: return size == 4;
        case Field::source6:
        case Field::destination6: return size == 16;
        case Field::frame_section:
        case Field::ip_section: return true;
        default: return size >= 1 && size <= 8;
    }
}

RecordTemplate::Part read_part(WireReader& set, Format format, bool is_scope) {
    constexpr std::uint16_t kEnterpriseBit = 0x8000;
    constexpr std::uint16_t kInterfaceScope = 2;
    const auto number = set.u16();
    const auto size = set.u16();
    auto field = field_numbered(number);
    if (format == Format::ipfix && (number & kEnterpriseBit) != 0) {
        field = set.u32() == kReverseEnterprise ? reverse_of(field_numbered(number - kEnterpriseBit)) : Field::unused;
    } else if (format == Format::netflow9 && is_scope) {
        field = number == kInterfaceScope ? Field::input : Field::unused;
    }
    return {can_have_size(field, size) ? field : Field::unused, size};
}

}  // namespace

std::vector<RecordTemplate> read_templates(std::string_view set, Format format, bool is_options) {
    std::vector<RecordTemplate> templates;
    for (WireReader reader(set); reader.left() >= 4 && !reader.only_padding_is_left();) {
        RecordTemplate layout{.id = reader.u16(), .is_options = is_options};
        std::size_t count = reader.u16();
        std::size_t scopes = 0;
        if (is_options && format == Format::netflow9) {
            scopes = count / 4;
            count = scopes + reader.u16() / 4;
        } else if (count == 0) {
            continue;  // A withdrawal, which has no meaning over UDP.
        } else if (is_options) {
            scopes = reader.u16();
        }
        if (layout.id < kFirstTemplateId || count > kMostFields || scopes > count) {
            throw bad_input("a template has an impossible id or number of fields");
        }
        for (std::size_t i = 0; i < count; ++i) {
            if (const auto part = read_part(reader, format, i < scopes); part.size > 0) {
                layout.least_size += part.size == kVariableSize ? 1 : part.size;
                layout.parts.push_back(part);
            }
        }
        if (layout.parts.empty()) {
            throw bad_input("a template describes empty records");
        }
        templates.push_back(std::move(layout));
    }
    return templates;
}

void RecordFields::read(WireReader& set, const RecordTemplate& layout) {
    present_.reset();
    for (const auto [field, stated_size] : layout.parts) {
        std::size_t size = stated_size;
        if (size == kVariableSize) {
            size = set.u8();
            size = size == 255 ? set.u16() : size;
        }
        const auto value = set.take(size);
        // A field that comes twice describes a tunnel first, and then what is inside it.
        if (field != Field::unused && !has(field)) {
            present_.set(static_cast<std::size_t>(field));
            values_[static_cast<std::size_t>(field)] = value;
        }
    }
}

std::uint32_t RecordFields::rate() const {
    const auto real = [&](Field field) { return static_cast<double>(number(field)); };
    double rate = real(Field::rate);
    if (number(Field::packet_interval) > 0) {
        // Some exporters give no space, and mean one packet in each interval.
        rate = has(Field::packet_space) ? 1 + real(Field::packet_space) / real(Field::packet_interval)
                                        : real(Field::packet_interval);
    } else if (number(Field::sample_size) > 0) {
        rate = real(Field::population) / real(Field::sample_size);
    } else if (const auto bits = number(Field::probability); bits != 0) {
        rate = 1 / (bytes(Field::probability).size() == 4 ? std::bit_cast<float>(static_cast<std::uint32_t>(bits))
                                                          : std::bit_cast<double>(bits));
    }
    return rate >= 1 && rate < UINT32_MAX ? std::llround(rate) : 0;
}

bool RecordFields::read_addresses(FlowRecord& record) const {
    const bool has4 = has(Field::source4) && has(Field::destination4);
    const bool has6 = has(Field::source6) && has(Field::destination6);
    if (!has4 && !has6) {
        return false;
    }
    // A template may serve both families, with zeros for the other one.
    const bool is6 = has6 && (!has4 || number(Field::ip_version) == 6 ||
                              (number(Field::source4) == 0 && number(Field::destination4) == 0));
    const auto address = [&](Field field) { return Address::from_bytes(bytes(field).data(), bytes(field).size()); };
    record.source = address(is6 ? Field::source6 : Field::source4);
    record.destination = address(is6 ? Field::destination6 : Field::destination4);
    record.protocol = number(Field::protocol);
    record.source_port = number(Field::source_port);
    record.destination_port = number(Field::destination_port);
    return true;
}

std::uint64_t RecordFields::first_of(std::initializer_list<Field> fields) const {
    const auto* found = std::ranges::find_if(fields, [&](Field field) { return has(field); });
    return found == fields.end() ? 0 : number(*found);
}

void RecordFields::read_counts(FlowRecord& record) const {
    record.counts_are_totals =
        has(Field::total_bytes) && !has(Field::bytes) && !has(Field::initiator_bytes) && !has(Field::out_bytes);
    record.packets = first_of({Field::packets, Field::initiator_packets, Field::out_packets, Field::total_packets});
    record.bytes = first_of({Field::bytes, Field::initiator_bytes, Field::out_bytes, Field::total_bytes});
    if (const auto frames = number(Field::frame_bytes); record.bytes == 0 && record.packets < frames / ETH_HLEN) {
        record.bytes = frames - record.packets * ETH_HLEN;
    }
}

Interval RecordFields::time(const ExportClock& clock) const {
    constexpr std::int64_t kNtpToUnixSeconds = 2'208'988'800;
    const auto bounded = [&](Field field) {
        return static_cast<std::int64_t>(std::min<std::uint64_t>(number(field), 1ULL << 48));
    };
    const auto age_ms = [&](Field ms, Field ntp, Field seconds, Field age_us) -> std::optional<std::int64_t> {
        if (has(ms) || has(seconds)) {
            return clock.export_ms() - (has(ms) ? bounded(ms) : bounded(seconds) * 1000);
        }
        if (has(ntp)) {
            const auto whole = static_cast<std::uint32_t>((number(ntp) >> 32) - kNtpToUnixSeconds);
            const auto fraction_ms = static_cast<std::int64_t>((number(ntp) & UINT32_MAX) * 1000 >> 32);
            return clock.export_ms() - std::int64_t{whole} * 1000 - fraction_ms;
        }
        return has(age_us) ? std::optional(bounded(age_us) / 1000) : std::nullopt;
    };
    const auto start = age_ms(Field::start_ms, Field::start_ntp, Field::start_seconds, Field::start_age_us);
    auto end = age_ms(Field::end_ms, Field::end_ntp, Field::end_seconds, Field::end_age_us);
    // A firewall reports a connection when it ends.
    if (start && !end && has(Field::event_ms)) {
        end = clock.export_ms() - bounded(Field::event_ms);
    }
    if (start || end) {
        const auto duration =
            start && (end || !has(Field::duration_ms)) ? *start - end.value_or(0) : bounded(Field::duration_ms);
        return clock.interval(end.value_or(start.value_or(0) - duration), duration);
    }
    if (!has(Field::end_uptime)) {
        return clock.interval(0, bounded(Field::duration_ms));
    }
    const std::uint32_t last = number(Field::end_uptime);
    const std::uint32_t first = has(Field::start_uptime) ? number(Field::start_uptime) : last;
    const std::uint32_t uptime =
        has(Field::boot_ms) ? clock.export_ms() - bounded(Field::boot_ms) : clock.uptime_ms.value_or(last);
    return clock.interval(ExportClock::elapsed_ms(last, uptime), ExportClock::elapsed_ms(first, last));
}

void RecordFields::add_flows(FlowRecord record, const ExportClock& clock, std::vector<FlowRecord>& records) const {
    constexpr std::uint64_t kDropped = 2;  // RFC 7270.
    if (number(Field::forwarding_status) >> 6 == kDropped) {
        return;
    }
    if (read_addresses(record)) {
        read_counts(record);
    } else if (!read_ethernet_header(bytes(Field::frame_section), number(Field::frame_size), record) &&
               !read_ip_header(bytes(Field::ip_section), 0, record)) {
        return;
    }
    record.input = number(Field::input);
    record.output = number(Field::output);
    if (has(Field::direction) && number(Field::direction) <= 1) {
        record.observed = number(Field::direction) == 0 ? Observed::in : Observed::out;
    }
    record.time = time(clock);
    record.stated_start = first_of({Field::start_ms, Field::start_ntp, Field::start_seconds, Field::start_uptime});
    records.push_back(record);

    if (number(Field::reverse_bytes) > 0) {
        std::swap(record.source, record.destination);
        std::swap(record.source_port, record.destination_port);
        std::swap(record.input, record.output);
        record.bytes = number(Field::reverse_bytes);
        record.packets = number(Field::reverse_packets);
        records.push_back(record);
    }
}

}  // namespace inquest::flows
