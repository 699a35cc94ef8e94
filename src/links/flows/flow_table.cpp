#include "links/flows/flow_table.h"

#include <algorithm>
#include <cmath>

#include "links/flows/packet_header.h"
#include "links/model/datasets.h"
#include "traffic/model/protocols.h"

namespace inquest::flows {
namespace {

constexpr std::size_t kMostCost = 400'000;

std::string number_or_nothing(std::uint32_t number) {
    return number == 0 ? std::string() : std::to_string(number);
}

// A record does not say which end is the server. Clients take their ports from the top of the range, but those of NFS
// from the upper half of the reserved ones.
std::uint16_t server_port(const FlowRecord& record) {
    constexpr std::uint16_t kNfs = 2049;
    const auto [lower, higher] = std::minmax(record.source_port, record.destination_port);
    return higher == kNfs && lower >= 512 ? higher : lower;
}

}  // namespace

std::string_view name_of(Format format) {
    return std::array{"sFlow", "NetFlow v5", "NetFlow v9", "IPFIX"}[static_cast<std::size_t>(format)];
}

std::size_t FlowTable::KeyHash::operator()(const Key& key) const {
    static_assert(std::has_unique_object_representations_v<Key>);
    return std::hash<std::string_view>{}({reinterpret_cast<const char*>(&key), sizeof key});
}

void FlowTable::Series::reach(TimeRange range) {
    first = steps.empty() ? range.since : first;
    if (range.since < first) {
        steps.insert(steps.begin(), first - range.since, {});
        first = range.since;
    }
    steps.resize(std::max<std::size_t>(steps.size(), range.until - first));
}

void FlowTable::Series::add(const Series& other) {
    reach({other.first, other.first + std::ssize(other.steps)});
    auto step = steps.begin() + (other.first - first);
    for (const auto& more : other.steps) {
        std::ranges::transform(*step, more, step->begin(), std::plus{});
        ++step;
    }
    weight += other.weight;
}

std::uint16_t FlowTable::site_number(const Address& address) {
    const auto site = sites_->site_of(address);
    if (site.empty()) {
        return 0;
    }
    auto& number = site_numbers_[site];
    if (number == 0) {
        number = 1 + (std::ranges::find(sites_->names(), site) - sites_->names().begin());
    }
    return number;
}

void FlowTable::add(std::size_t switch_number, const FlowRecord& record) {
    if (record.bytes == 0) {
        return;
    }
    const Key key{.source = record.source,
                  .destination = record.destination,
                  .input = record.input,
                  .output = record.output,
                  .rate = record.rate,
                  .switch_number = static_cast<std::uint32_t>(switch_number),
                  .hour = static_cast<std::uint32_t>(record.time.until_ns / kNsPerSecond / kHour),
                  .source_site = site_number(record.source),
                  .destination_site = site_number(record.destination),
                  .port = has_ports(record.protocol) ? server_port(record) : std::uint16_t{0},
                  .protocol = record.protocol,
                  .format = record.format,
                  .observed = record.observed};
    const Interval kept{std::max(record.time.since_ns, record.time.until_ns - kLongestFlowNs), record.time.until_ns};
    const auto seconds = kept.seconds();
    touched_ = series_.empty()
                   ? seconds
                   : TimeRange{std::min(touched_.since, seconds.since), std::max(touched_.until, seconds.until)};

    const auto [place, is_new] = series_.try_emplace(key);
    Series& series = place->second;
    cost_ -= is_new ? 0 : series.cost();
    series.reach({seconds.since, seconds.until + 1});
    cost_ += series.cost();

    const auto bytes = static_cast<double>(record.bytes);
    const auto packets = static_cast<double>(record.packets);
    const Counts counts{bytes, packets, bytes * (packets > 0 ? bytes / packets : std::min(bytes, 1500.0))};
    const auto spread = [&](TimeRange part, double share) {
        for (std::size_t i = 0; i < counts.size(); ++i) {
            series.steps[part.since - series.first][i] += counts[i] * share;
            series.steps[part.until - series.first][i] -= counts[i] * share;
        }
    };
    if (seconds.length() == 1) {
        spread(seconds, 1);
    } else {
        const auto share = [&](std::int64_t ns) {
            return static_cast<double>(ns) / static_cast<double>(record.time.length_ns());
        };
        spread({seconds.since, seconds.since + 1}, share((seconds.since + 1) * kNsPerSecond - kept.since_ns));
        spread({seconds.since + 1, seconds.until - 1}, share(kNsPerSecond));
        spread({seconds.until - 1, seconds.until}, share(kept.until_ns - (seconds.until - 1) * kNsPerSecond));
    }
    // What stays inside a site is often the most, and must not crowd out what crosses a link.
    const bool is_local = key.source_site != 0 && key.source_site == key.destination_site;
    series.weight += bytes * std::max(record.rate, 1U) * (is_local ? 1e-3 : 1);
    if (cost_ > kMostCost) {
        shrink(kMostCost / 2);
    }
}

FlowTable::Key FlowTable::coarser(Key key, Detail detail) {
    key.detail = std::max(key.detail, detail);
    key.port = key.protocol = 0;
    if (key.detail >= Detail::sites) {
        key.source = key.destination = {};
    }
    return key.detail == Detail::none
               ? Key{.switch_number = key.switch_number, .hour = key.hour, .detail = Detail::none}
               : key;
}

// Each step leaves its detail to the heaviest series, in a growing part of the room.
void FlowTable::shrink(std::size_t most_cost) {
    for (const auto& [detail, room] :
         {std::pair(Detail::addresses, most_cost / 2), std::pair(Detail::sites, most_cost * 3 / 4),
          std::pair(Detail::none, most_cost)}) {
        if (cost_ <= most_cost) {
            return;
        }
        std::vector<std::pair<double, decltype(series_)::iterator>> order;
        order.reserve(series_.size());
        for (auto each = series_.begin(); each != series_.end(); ++each) {
            order.emplace_back(each->second.weight, each);
        }
        std::ranges::sort(order, [](const auto& a, const auto& b) { return a.first > b.first; });
        std::vector<decltype(series_)::node_type> light;
        std::size_t kept = 0;
        for (const auto& [weight, each] : order) {
            if (each->first.detail >= detail) {
                continue;
            }
            kept += each->second.cost();
            if (kept > room) {
                cost_ -= each->second.cost();
                light.push_back(series_.extract(each));
            }
        }
        for (auto& node : light) {
            node.key() = coarser(node.key(), detail);
            const auto [place, is_new, rest] = series_.insert(std::move(node));
            if (!is_new) {
                cost_ -= place->second.cost();
                place->second.add(rest.mapped());
            }
            cost_ += place->second.cost();
        }
    }
}

void FlowTable::write(Tick& tick, const Key& key, const Series& series) const {
    const auto down_to = [&](Detail detail, const std::string& text) {
        return key.detail <= detail ? text : std::string(kOther);
    };
    const auto site = [&](std::uint16_t number) { return number == 0 ? std::string() : sites_->names()[number - 1]; };
    const std::array texts{(*switch_names_)[key.switch_number],
                           down_to(Detail::sites, std::string(name_of(key.format))),
                           down_to(Detail::sites, std::array{"", "in", "out"}[static_cast<std::size_t>(key.observed)]),
                           down_to(Detail::sites, number_or_nothing(key.rate)),
                           down_to(Detail::sites, number_or_nothing(key.input)),
                           down_to(Detail::sites, number_or_nothing(key.output)),
                           down_to(Detail::sites, site(key.source_site)),
                           down_to(Detail::sites, site(key.destination_site)),
                           down_to(Detail::addresses, key.source.text()),
                           down_to(Detail::addresses, key.destination.text()),
                           down_to(Detail::all, key.protocol == 0 ? "" : traffic::protocol_name(key.protocol)),
                           down_to(Detail::all, number_or_nothing(key.port))};
    std::array<std::string_view, texts.size()> keys;
    std::ranges::copy(texts, keys.begin());

    // What rounding leaves of one second is carried into the next.
    Counts level{};
    Counts owed{};
    for (std::size_t second = 0; second + 1 < series.steps.size(); ++second) {
        std::array<std::uint64_t, 3> values{};
        for (std::size_t i = 0; i < values.size(); ++i) {
            level[i] += series.steps[second][i];
            owed[i] += level[i];
            values[i] = std::llround(std::clamp(owed[i], 0.0, 0x1p62));
            owed[i] -= static_cast<double>(values[i]);
        }
        if (values[bytes] > 0 || values[packets] > 0) {
            Rows& rows = tick.frame_at(series.first + static_cast<Seconds>(second)).rows(dataset());
            rows.add(rows.row(keys), values);
        }
    }
}

void FlowTable::move_to(Tick& tick, std::size_t most_rows) {
    shrink(most_rows);
    for (const auto& [key, series] : series_) {
        write(tick, key, series);
    }
    series_.clear();
    cost_ = 0;
}

}  // namespace inquest::flows
