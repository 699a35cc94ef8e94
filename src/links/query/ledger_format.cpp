#include "links/query/ledger_format.h"

#include <algorithm>

#include "base/bytes.h"
#include "core/block.h"

namespace inquest {
namespace {

constexpr std::uint64_t kLedgerFormat = 1;
constexpr std::size_t kMostEntriesKeptWhole = 256;
constexpr std::size_t kMaxLedgerBytes = 256'000'000;

enum HeadFlag : std::uint64_t { counters_flag = 1, all_hosts_flag = 2, every_key_flag = 4 };

constexpr std::array kStoredNumbers{&Joined::reverse_bytes, &Joined::clock_doubt_us, &Joined::feed_rows};
constexpr std::array kStoredNames{&Joined::groups, &Joined::silent_senders, &Joined::site_labels, &Joined::service_uses,
                                  &Joined::split_transfers};

std::string encoded(const LedgerHead& head) {
    std::string out;
    for (const std::uint64_t number :
         {kLedgerFormat, static_cast<std::uint64_t>(head.range.length()), head.settings_stamp, head.data_stamp,
          (head.dependence.on_counters ? counters_flag : 0UL) | (head.dependence.on_all_hosts ? all_hosts_flag : 0UL) |
              (head.has_every_key ? every_key_flag : 0UL),
          head.fleet_rows, head.sent_bytes, head.received_bytes}) {
        put_number(out, number);
    }
    return out;
}

}  // namespace

std::optional<LedgerHead> LedgerHead::of(const Summary& summary) {
    try {
        ByteReader in(summary.parts[Summary::head]);
        const auto format = in.number();
        const auto span = in.number();
        if (format != kLedgerFormat || span == 0 || span > kHour) {
            return std::nullopt;
        }
        LedgerHead head{{summary.start, summary.start + static_cast<Seconds>(span)}, in.number(), in.number()};
        const auto flags = in.number();
        head.dependence = {(flags & counters_flag) != 0, (flags & all_hosts_flag) != 0};
        head.has_every_key = (flags & every_key_flag) != 0;
        head.fleet_rows = in.number();
        head.sent_bytes = in.number();
        head.received_bytes = in.number();
        return head;
    } catch (const Error&) {
        return std::nullopt;
    }
}

std::string ledger_series(const LinkConfig& link) {
    return "ledger/" + link.name;
}

Detail stored_detail(const Network& network) {
    auto detail = Detail::of_owners();
    if (!network.flows_listen.empty()) {
        detail.keys.emplace("peer");
    }
    return detail;
}

Summary summary_of(const LinkConfig& link, Seconds unit, LedgerHead head, const Joined& joined, const Detail& full) {
    head.range = joined.range;
    head.sent_bytes = joined.sent_bytes;
    head.received_bytes = joined.received_bytes;
    head.has_every_key = joined.entries.size() <= kMostEntriesKeptWhole;
    Summary summary{ledger_series(link), unit, joined.range.since, {encoded(head)}};

    std::string brief;
    for (const auto number : kStoredNumbers) {
        put_number(brief, joined.*number);
    }
    for (const auto names : kStoredNames) {
        put_number(brief, (joined.*names).size());
        std::ranges::for_each(joined.*names, [&](const std::string& name) { put_text(brief, name); });
    }
    if (head.has_every_key) {
        put_number(brief, joined.entries.size());
        put_text(brief, encode_block(joined.entries));
    } else {
        const auto owners = reduced(joined.entries, full);
        put_number(brief, owners.size());
        put_text(brief, encode_block(reduced(owners, Detail::of_users())));
        summary.parts[Summary::full] = compress(encode_block(owners));
    }
    summary.parts[Summary::brief] = compress(brief);
    return summary;
}

Joined joined_from(const Summary& summary) {
    const auto head = LedgerHead::of(summary);
    if (!head) {
        throw bad_input("a stored ledger has no head");
    }
    Joined joined{.range = head->range,
                  .is_reduced = !head->has_every_key,
                  .sent_bytes = head->sent_bytes,
                  .received_bytes = head->received_bytes};
    const auto brief = decompress(summary.parts[Summary::brief], kMaxLedgerBytes);
    ByteReader in(brief);
    for (const auto number : kStoredNumbers) {
        joined.*number = in.number();
    }
    for (const auto names : kStoredNames) {
        for (auto left = in.count(); left > 0; --left) {
            (joined.*names).emplace(in.text());
        }
    }
    joined.most_rows = in.number();
    if (const auto& full = summary.parts[Summary::full]; full.empty()) {
        merge_block(joined.entries, in.text());
    } else {
        merge_block(joined.entries, decompress(full, kMaxLedgerBytes));
    }
    return joined;
}

}  // namespace inquest
