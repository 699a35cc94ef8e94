// IF-MIB (RFC 2863).
#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "base/text.h"
#include "links/snmp/reader.h"
#include "links/snmp/session.h"

namespace inquest {
namespace {

// A column of ifTable, or of ifXTable.
struct MibColumn {
    bool extended;
    std::uint32_t number;

    Oid root() const {
        return extended ? Oid{1, 3, 6, 1, 2, 1, 31, 1, 1, 1, number} : Oid{1, 3, 6, 1, 2, 1, 2, 2, 1, number};
    }
    auto operator<=>(const MibColumn&) const = default;
};
using MibColumns = std::vector<MibColumn>;
using MibRow = std::map<MibColumn, SnmpValue>;

constexpr MibColumn kIfName{true, 1};
constexpr MibColumn kIfDescr{false, 2};
constexpr MibColumn kIfAlias{true, 18};
constexpr MibColumn kIfSpeed{false, 5};
constexpr MibColumn kIfHighSpeed{true, 15};
constexpr MibColumn kIfCounterDiscontinuityTime{true, 19};

constexpr std::int64_t kListAgainNs = 10 * kNsPerSecond;

// The ways to count one thing, best first. Each is a sum of columns.
using Ways = std::vector<MibColumns>;

struct DirectionWays {
    Ways bytes;
    Ways packets;
    Ways discards;
};

// Octets, then unicast, multicast and broadcast packets: 64 bits, 32 bits, and as RFC 1213 had them.
const std::array<DirectionWays, 2>& direction_ways() {
    static const std::array<DirectionWays, 2> ways{{
        {.bytes = {{{true, 6}}, {{false, 10}}},
         .packets = {{{true, 7}, {true, 8}, {true, 9}},
                     {{false, 11}, {true, 2}, {true, 3}},
                     {{false, 11}, {false, 12}},
                     {{false, 11}}},
         .discards = {{{false, 13}}}},
        {.bytes = {{{true, 10}}, {{false, 16}}},
         .packets = {{{true, 11}, {true, 12}, {true, 13}},
                     {{false, 17}, {true, 4}, {true, 5}},
                     {{false, 17}, {false, 18}},
                     {{false, 17}}},
         .discards = {{{false, 19}}}},
    }};
    return ways;
}

std::optional<std::uint64_t> number_in(const MibRow& row, MibColumn column) {
    const auto found = row.find(column);
    return found == row.end() ? std::nullopt : found->second.number;
}

std::string name_in(const SnmpValue& value) {
    // Some agents send a C string's closing NUL.
    const std::string text = value.text.value_or("");
    return printable(trim(std::string_view(text).substr(0, text.find('\0'))));
}

// The first way whose columns the row has. `used` gains them.
std::vector<Counter> best_counters(const MibRow& row, const Ways& ways, MibColumns& used) {
    std::vector<Counter> counters;
    for (const auto& way : ways) {
        if (std::all_of(way.begin(), way.end(), [&](MibColumn column) { return number_in(row, column); })) {
            for (const auto column : way) {
                counters.push_back({*number_in(row, column), !row.at(column).wide});
                used.push_back(column);
            }
            break;
        }
    }
    return counters;
}

MibColumns every_counter_column() {
    MibColumns columns;
    for (const auto& direction : direction_ways()) {
        for (const auto* ways : {&direction.bytes, &direction.packets, &direction.discards}) {
            for (const auto& way : *ways) {
                columns.insert(columns.end(), way.begin(), way.end());
            }
        }
    }
    std::sort(columns.begin(), columns.end());
    columns.erase(std::unique(columns.begin(), columns.end()), columns.end());
    return columns;
}

class MibReader : public CounterReader {
public:
    explicit MibReader(const SwitchConfig& config) : session_(config) {}

    std::vector<std::string> interface_names() override {
        auto found = session_.walk(kIfName.root());
        found = found.empty() ? session_.walk(kIfDescr.root()) : found;
        std::vector<std::string> names;
        std::transform(found.begin(), found.end(), std::back_inserter(names), name_in);
        return names;
    }

    std::vector<InterfaceReading> read(const std::vector<std::string>& interfaces) override {
        if (monotonic_ns() >= list_again_at_ns_) {
            names_.clear();
        }
        std::vector<InterfaceReading> readings;
        for (const auto& interface : interfaces) {
            auto reading = read_one(interface);
            if (!reading) {
                names_.clear();
                reading = read_one(interface);
            }
            readings.push_back(reading.value_or(InterfaceReading{.problem = "the interface keeps changing its index"}));
        }
        return readings;
    }

    void cancel() override { session_.cancel(); }

private:
    struct Place {
        MibColumn named_by;
        std::uint32_t index;
        MibColumns counters;
    };

    // Returns why not, if the name does not lead to one interface.
    std::string find_place(const std::string& interface) {
        for (const auto column : {kIfName, kIfDescr, kIfAlias}) {
            if (!names_.contains(column)) {
                names_[column] = session_.walk(column.root());
                list_again_at_ns_ = monotonic_ns() + kListAgainNs;
            }
            std::vector<std::uint32_t> indexes;
            for (const auto& value : names_[column]) {
                if (name_in(value) == interface) {
                    indexes.push_back(value.name.back());
                }
            }
            if (indexes.size() > 1) {
                return fmt::format("{} interfaces of the switch are called '{}'", indexes.size(), interface);
            }
            if (indexes.size() == 1) {
                places_[interface] = {column, indexes.front(), every_counter_column()};
                return {};
            }
        }
        return fmt::format("the switch has no interface '{}'", interface);
    }

    // Nothing if the interface is no longer where it was.
    std::optional<InterfaceReading> read_one(const std::string& interface) {
        if (!places_.contains(interface)) {
            if (auto problem = find_place(interface); !problem.empty()) {
                return InterfaceReading{.problem = std::move(problem)};
            }
        }
        auto& place = places_.at(interface);
        MibColumns columns{place.named_by, kIfSpeed, kIfHighSpeed, kIfCounterDiscontinuityTime};
        columns.insert(columns.end(), place.counters.begin(), place.counters.end());
        std::vector<Oid> wanted;
        for (const auto column : columns) {
            wanted.emplace_back(column.root()).push_back(place.index);
        }
        wanted.push_back({1, 3, 6, 1, 2, 1, 1, 3, 0});  // sysUpTime.
        auto values = session_.get(wanted);

        InterfaceReading reading{.at_ns = wall_ns(), .uptime_ticks = values.back().number};
        MibRow row;
        for (std::size_t i = 0; i < columns.size(); ++i) {
            row[columns[i]] = std::move(values[i]);
        }
        if (name_in(row[place.named_by]) != interface) {
            places_.erase(interface);
            return std::nullopt;
        }
        reading.epoch = fmt::format("{} {}", place.index, number_in(row, kIfCounterDiscontinuityTime).value_or(0));
        reading.if_index = place.index;
        const auto megabits = number_in(row, kIfHighSpeed).value_or(0);
        reading.bits_per_second = megabits > 0 ? megabits * 1'000'000 : number_in(row, kIfSpeed).value_or(0);

        place.counters.clear();
        for (std::size_t way = 0; way < reading.directions.size(); ++way) {
            const auto& ways = direction_ways()[way];
            const auto bytes = best_counters(row, ways.bytes, place.counters);
            if (bytes.empty()) {
                places_.erase(interface);
                return InterfaceReading{.problem = fmt::format("the switch counts no octets on '{}'", interface)};
            }
            reading.directions[way] = {bytes.front(), best_counters(row, ways.packets, place.counters),
                                       best_counters(row, ways.discards, place.counters)};
        }
        return reading;
    }

    SnmpSession session_;
    std::map<MibColumn, std::vector<SnmpValue>> names_;
    std::int64_t list_again_at_ns_ = 0;
    std::map<std::string, Place> places_;
};

}  // namespace

std::unique_ptr<CounterReader> make_mib_reader(const SwitchConfig& config) {
    return std::make_unique<MibReader>(config);
}

}  // namespace inquest
