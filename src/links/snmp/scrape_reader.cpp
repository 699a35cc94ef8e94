// Interface counters that an exporter has already fetched.
#include <map>
#include <set>

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "format/prometheus/scraper.h"
#include "links/snmp/reader.h"

namespace inquest {
namespace {

struct DirectionNames {
    std::string bytes;
    std::vector<std::string> packets;
    std::vector<std::string> discards;
};

// How an exporter names things.
struct Dialect {
    std::vector<std::string> labels;
    std::array<DirectionNames, 2> directions;
    bool wraps = false;
    std::string speed;
    double bits_per_speed_unit = 0;
};

std::vector<Dialect> dialects_for(const SwitchMetricsConfig& config) {
    const auto of_mib = [](const std::string& prefix, const std::string& way) {
        const auto stem = prefix + way;
        return DirectionNames{stem + "Octets",
                              {stem + "UcastPkts", stem + "MulticastPkts", stem + "BroadcastPkts"},
                              {"if" + way + "Discards"}};
    };
    const auto of_node = [](const std::string& way) {
        const auto stem = "node_network_" + way;
        return DirectionNames{stem + "_bytes_total", {stem + "_packets_total"}, {stem + "_drop_total"}};
    };
    const std::vector<std::string> mib_labels{"ifName", "ifDescr", "ifAlias"};
    std::vector<Dialect> dialects{
        {mib_labels, {of_mib("ifHC", "In"), of_mib("ifHC", "Out")}, false, "ifHighSpeed", 1e6},
        {mib_labels, {of_mib("if", "In"), of_mib("if", "Out")}, true, "ifHighSpeed", 1e6},
        {{"device"}, {of_node("receive"), of_node("transmit")}, false, "node_network_speed_bytes", 8},
    };
    if (!config.in_counter.empty()) {
        dialects = {{.directions = {{{config.in_counter}, {config.out_counter}}}}};
    }
    for (auto& dialect : dialects) {
        dialect.labels = config.interface_label.empty() ? dialect.labels : std::vector{config.interface_label};
    }
    return dialects;
}

class ScrapeReader : public CounterReader {
public:
    explicit ScrapeReader(const SwitchConfig& config)
        : scraper_(config.metrics->endpoint, config.poll_ns), dialects_(dialects_for(*config.metrics)) {}

    std::vector<std::string> interface_names() override {
        scrape();
        std::set<std::string> names;
        for (const auto& dialect : dialects_) {
            for (const auto* sample : counters(dialect.directions[0].bytes)) {
                for (const auto& label : dialect.labels) {
                    if (!sample->label(label).empty()) {
                        names.insert(printable(sample->label(label)));
                        break;
                    }
                }
            }
        }
        return {names.begin(), names.end()};
    }

    std::vector<InterfaceReading> read(const std::vector<std::string>& interfaces) override {
        scrape();
        std::vector<InterfaceReading> readings;
        readings.reserve(interfaces.size());
        for (const auto& interface : interfaces) {
            readings.push_back(read_one(interface));
        }
        return readings;
    }

    void cancel() override { scraper_.cancel(); }

private:
    void scrape() {
        by_name_.clear();
        page_ = scraper_.scrape();
        scraped_at_ns_ = wall_ns();
    }

    const std::vector<const Sample*>& counters(const std::string& name) {
        const auto found = by_name_.find(name);
        return found != by_name_.end() ? found->second : by_name_[name] = scraper_.counters(page_, name);
    }

    // The series of these names that have the same labels as `like`.
    std::vector<Counter> beside(const Sample& like, const std::vector<std::string>& names, bool wraps) {
        std::vector<Counter> found;
        for (const auto& name : names) {
            for (const auto* sample : counters(name)) {
                if (sample->labels == like.labels) {
                    found.push_back({static_cast<std::uint64_t>(sample->value), wraps});
                }
            }
        }
        return found;
    }

    // It is no counter: node_exporter gives a negative speed where it knows none.
    std::uint64_t speed_beside(const Sample& like, const Dialect& dialect) const {
        for (const auto* sample : page_.latest(dialect.speed)) {
            if (const auto speed = sample->value * dialect.bits_per_speed_unit;
                sample->labels == like.labels && speed > 0 && speed < 1e18) {
                return static_cast<std::uint64_t>(speed);
            }
        }
        return 0;
    }

    InterfaceReading reading_beside(const Sample& like, const Dialect& dialect) {
        InterfaceReading reading{.at_ns = scraped_at_ns_,
                                 .bits_per_second = speed_beside(like, dialect),
                                 .if_index = parse_number<std::uint32_t>(like.label("ifIndex")).value_or(0),
                                 .epoch = like.name + like.series()};
        for (std::size_t way = 0; way < reading.directions.size(); ++way) {
            const auto& names = dialect.directions[way];
            const auto bytes = beside(like, {names.bytes}, dialect.wraps);
            if (bytes.empty()) {
                return {.problem = fmt::format("{} has no {} for this interface", scraper_.shown_url(), names.bytes)};
            }
            reading.directions[way] = {bytes.front(), beside(like, names.packets, dialect.wraps),
                                       beside(like, names.discards, names.bytes.starts_with("if"))};
        }
        if (const auto& uptimes = counters("sysUpTime"); uptimes.size() == 1) {
            reading.uptime_ticks = static_cast<std::uint64_t>(uptimes.front()->value);
        }
        return reading;
    }

    InterfaceReading read_one(const std::string& interface) {
        for (const auto& dialect : dialects_) {
            for (const auto& label : dialect.labels) {
                auto found = counters(dialect.directions[0].bytes);
                std::erase_if(found, [&](const Sample* one) { return printable(one->label(label)) != interface; });
                if (found.size() > 1) {
                    return {.problem = fmt::format("{} has {} series for '{}': choose one with 'labels'",
                                                   scraper_.shown_url(), found.size(), interface)};
                }
                if (found.size() == 1) {
                    return reading_beside(*found.front(), dialect);
                }
            }
        }
        return {.problem = fmt::format("{} has no interface '{}'", scraper_.shown_url(), interface)};
    }

    Scraper scraper_;
    std::vector<Dialect> dialects_;
    Exposition page_;
    std::int64_t scraped_at_ns_ = 0;
    std::map<std::string, std::vector<const Sample*>> by_name_;
};

}  // namespace

std::unique_ptr<CounterReader> make_scrape_reader(const SwitchConfig& config) {
    return std::make_unique<ScrapeReader>(config);
}

}  // namespace inquest
