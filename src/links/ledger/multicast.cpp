#include "links/ledger/multicast.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/apportion.h"
#include "links/ledger/losses.h"
#include "links/ledger/routes.h"

namespace inquest::ledger {
namespace {

using Bytes = std::vector<std::uint64_t>;  // By step.

// What one process or host has sent or received of a feed.
struct FeedEnd {
    Usage usage;
    Bytes bytes;
    Bytes packets;
    Bytes peaks;
    std::uint64_t missed_packets = 0;

    std::uint64_t total() const { return std::reduce(bytes.begin() + 1, bytes.end() - 1); }
};

using EndName = std::array<std::string_view, 7>;
using FeedEnds = std::map<EndName, FeedEnd>;

struct Feed {
    std::string_view source, group;
    FeedEnds publishers;
    FeedEnds hosts;
    FeedEnds subscribers;
    std::set<SitePair> pairs;
};

// The steps in which an end was subscribed from start to finish.
struct Subscription {
    std::vector<bool> is_whole;
    Seconds silent_seconds = 0;
};

class FeedLedger {
public:
    FeedLedger(const LinkConfig& link, std::span<const Slice> steps, const Places& places, const Network& network)
        : link_(link), steps_(steps), places_(places), network_(network) {
        result_.entries.assign(steps.size(), Rows(entries()));
    }

    Feeds charge() && {
        // Receivers first, since they tell which addresses the publishers have on the wire.
        for (const auto read : {&FeedLedger::read_receiver, &FeedLedger::read_publisher}) {
            for (std::size_t step = 0; step < steps_.size(); ++step) {
                for (std::size_t row = 0; row < steps_[step].traffic.size(); ++row) {
                    if (is_multicast(steps_[step].traffic, row)) {
                        (this->*read)(step, row);
                    }
                }
            }
        }
        for (const auto& [name, feed] : feeds_) {
            if (const auto route = route_of_feed(feed)) {
                charge_feed(feed, *route);
                list_subscribers(feed);
            }
        }
        return std::move(result_);
    }

private:
    const Places& places_at(std::size_t step) const { return places_.at(steps_[step].range.since); }

    bool sees_all(std::string_view host, std::size_t step) const {
        return steps_[step].watched.contains(host) && !steps_[step].partly_watched.contains(host);
    }

    Feed& feed_of(std::string_view source, std::string_view group) {
        return feeds_.try_emplace({source, group}, Feed{source, group}).first->second;
    }

    FeedEnd& count(FeedEnds& ends, const EndName& name, const Usage& usage, std::size_t step, bool sent) const {
        const Bytes none(ends.contains(name) ? 0 : steps_.size());
        FeedEnd& end = ends.try_emplace(name, FeedEnd{usage, none, none, none}).first->second;
        end.bytes[step] += usage.values[sent ? traffic::sent_bytes : traffic::received_bytes];
        end.packets[step] += usage.values[sent ? traffic::sent_packets : traffic::received_packets];
        end.peaks[step] = std::max(end.peaks[step], usage.values[sent ? traffic::sent_peak : traffic::received_peak]);
        return end;
    }

    void read_receiver(std::size_t step, std::size_t row) {
        const Rows& rows = steps_[step].traffic;
        const auto usage = usage_of(rows, row, network_);
        const bool is_subscriber = is_group(usage.peer);
        const auto group = is_subscriber ? usage.peer : usage.local;
        const auto source = is_subscriber ? rows.key(row, "wire_peer") : usage.peer;
        const bool is_copy = usage.site == traffic::kOnHostSite;
        const SitePair pair{std::string(places_at(step).site(source, is_copy ? "" : usage.site)),
                            std::string(places_at(step).own_site(usage.host, "", usage.local_site))};
        if (usage.values[traffic::received_bytes] == 0 || std::ranges::count(link_.carries, pair) == 0) {
            return;
        }
        Feed& feed = feed_of(source, group);
        feed.pairs.insert(pair);
        if (!is_copy) {
            count(feed.hosts, {usage.host}, usage, step, false);
        }
        if (is_subscriber) {
            count(feed.subscribers, {usage.host, usage.user, usage.uid, usage.program, usage.job, usage.port}, usage,
                  step, false)
                .missed_packets += step > 0 && step + 1 < steps_.size() ? usage.values[traffic::missed_packets] : 0;
        }
    }

    void read_publisher(std::size_t step, std::size_t row) {
        const auto usage = usage_of(steps_[step].traffic, row, network_);
        const Places& places = places_at(step);
        const bool is_own_address = places.has(usage.host, usage.local);
        // A router's agent sees what it forwards.
        if (usage.values[traffic::sent_bytes] == 0 || !is_group(usage.peer) || traffic::stays_on_host(usage.site) ||
            !(usage.has_owner() || is_own_address)) {
            return;
        }
        const auto source = is_own_address || feeds_.contains({usage.local, usage.peer})
                                ? usage.local
                                : places.translated(usage.host, usage.local);
        if (link_.lists_group(usage.peer)) {
            for (const auto& pair : link_.carries) {
                if (pair.from == places.own_site(usage.host, usage.local, usage.local_site)) {
                    feed_of(source, usage.peer).pairs.insert(pair);
                }
            }
        }
        if (const auto feed = feeds_.find({source, usage.peer}); feed != feeds_.end()) {
            count(feed->second.publishers,
                  {usage.host, usage.user, usage.uid, usage.program, usage.job, usage.port, usage.dscp}, usage, step,
                  true);
        }
    }

    // Nothing if the configuration sends it another way.
    std::optional<Route> route_of_feed(const Feed& feed) const {
        auto route = route_of(*feed.pairs.begin(), link_, network_);
        if (!link_.groups.empty()) {
            route.rivals.clear();
            return link_.lists_group(feed.group) ? std::optional(route) : std::nullopt;
        }
        for (const auto& other : network_.links) {
            if (!other.groups.empty() && std::erase(route.rivals, other.name) > 0 && other.lists_group(feed.group)) {
                return std::nullopt;
            }
        }
        return route;
    }

    Bytes published(const Feed& feed, std::optional<std::string_view> port = {}) const {
        Bytes sum(steps_.size());
        for (const auto& [name, end] : feed.publishers) {
            if (!port || end.usage.port == port) {
                std::ranges::transform(sum, end.bytes, sum.begin(), std::plus{});
            }
        }
        return sum;
    }

    std::string_view publishing_host(const Feed& feed, std::size_t step) const {
        const auto host =
            feed.publishers.empty() ? places_at(step).host_of(feed.source) : feed.publishers.begin()->second.usage.host;
        return host.empty() ? feed.source : host;
    }

    bool is_publisher_watched(const Feed& feed, std::size_t step) const {
        return !feed.publishers.empty() && sees_all(publishing_host(feed, step), step);
    }

    Subscription subscription_of(const Feed& feed, const FeedEnd& end, const Bytes& sent) const {
        Subscription result{std::vector<bool>(steps_.size())};
        std::vector<bool> is_member(steps_.size());
        std::optional<Seconds> paused;
        for (std::size_t step = 0; step < steps_.size(); ++step) {
            const bool still_waits =
                step > 0 && is_member[step - 1] &&
                steps_[step].silent_groups.contains({std::string(end.usage.host), std::string(feed.group)});
            is_member[step] = end.bytes[step] > 0 || still_waits;
            if (end.bytes[step] > 0) {
                result.silent_seconds += std::exchange(paused, 0).value_or(0);
            } else if (paused && !still_waits && sent[step] > 0 && sees_all(end.usage.host, step)) {
                *paused += steps_[step].range.length();
            }
        }
        for (std::size_t step = 1; step + 1 < steps_.size(); ++step) {
            const auto goes_on = [&](std::size_t beside) {
                return is_member[beside] || (sent[beside] == 0 && steps_[step].range.length() == 1);
            };
            result.is_whole[step] =
                is_member[step] && goes_on(step - 1) && goes_on(step + 1) && sees_all(end.usage.host, step);
        }
        return result;
    }

    // The host that got the most speaks for the link. The most of each step would add up every host's late ticks.
    void charge_feed(const Feed& feed, const Route& route) {
        const auto sent = published(feed);
        std::vector<std::tuple<std::uint64_t, const FeedEnd*, Subscription>> hosts;
        hosts.reserve(feed.hosts.size());
        for (const auto& [name, end] : feed.hosts) {
            hosts.emplace_back(end.total(), &end, subscription_of(feed, end, sent));
        }
        std::ranges::stable_sort(hosts, std::greater{}, [](const auto& host) { return std::get<0>(host); });

        for (std::size_t step = 1; step + 1 < steps_.size(); ++step) {
            const FeedEnd* witness = nullptr;
            bool is_whole = false;
            for (const auto& [total, end, subscription] : hosts) {
                if (!is_whole &&
                    (subscription.is_whole[step] || witness == nullptr || end->bytes[step] > witness->bytes[step])) {
                    witness = end;
                    is_whole = subscription.is_whole[step];
                }
            }
            Values values{};
            if (witness != nullptr) {
                values[bytes] = values[offered_bytes] = values[sure_bytes] = witness->bytes[step];
                values[packets] = witness->packets[step];
                values[peak] = witness->peaks[step];
            }
            const auto common = std::min(sent[step], values[bytes]);
            if (is_whole && is_publisher_watched(feed, step)) {
                values[offered_bytes] = values[judged_bytes] = sent[step];
                values[missing_bytes] = sent[step] - common;
                values[early_bytes] = values[bytes] - common;
                values[far_bytes] = route.is_first && route.is_last ? 0 : sent[step];
            } else if (!link_.groups.empty() && sent[step] > common) {
                values[bytes] = values[offered_bytes] = sent[step];
                values[estimated_bytes] = values[doubtful_bytes] = values[unconfirmed_bytes] = sent[step] - common;
                values[packets] = 0;
                for (const auto& [name, end] : feed.publishers) {
                    values[packets] += end.packets[step];
                }
            }
            if (!route.rivals.empty()) {
                values[estimated_bytes] = values[doubtful_bytes] = values[unrouted_bytes] = values[bytes];
                values[sure_bytes] = values[judged_bytes] = values[missing_bytes] = values[early_bytes] = 0;
            }
            if (values[bytes] + values[offered_bytes] > 0) {
                write(feed, step, sent[step] > 0, witness, values);
            }
        }
    }

    void write(const Feed& feed, std::size_t step, bool was_sent_now, const FeedEnd* witness, const Values& whole) {
        Rows& rows = result_.entries[step];
        const auto add = [&](const Usage& by, std::string_view rule, const Values& values) {
            const bool arrived_marked = witness != nullptr && by.dscp == "cs0" && !witness->usage.dscp.empty();
            const auto dscp = arrived_marked ? witness->usage.dscp : by.dscp;
            rows.add(rows.row({by.host, by.user, by.uid, by.program, by.job, feed.pairs.begin()->to, feed.group,
                               by.protocol, by.port, by.service != nullptr ? std::string_view(by.service->name) : "",
                               rule, "", "", "", dscp, link_.class_of(dscp)}),
                     values);
        };
        if (!was_sent_now && !is_publisher_watched(feed, step)) {
            const Usage& seen = feed.hosts.begin()->second.usage;
            add({.host = publishing_host(feed, step), .user = kUnwatched, .protocol = seen.protocol, .dscp = seen.dscp},
                basis::kUnwatched, whole);
            return;
        }
        std::vector<std::uint64_t> weights;
        weights.reserve(feed.publishers.size());
        for (const auto& [name, end] : feed.publishers) {
            weights.push_back(was_sent_now ? end.bytes[step] : end.bytes[step - 1] + end.bytes[step + 1]);
        }
        auto parts = divided(whole, weights);
        for (auto part = parts.begin(); const auto& [name, end] : feed.publishers) {
            Values& values = *part++;
            values[peak] = end.peaks[step];
            if (values[bytes] + values[offered_bytes] > 0) {
                add(end.usage, end.usage.has_owner() ? basis::kPublisher : basis::kNoOwner, values);
            }
        }
    }

    // Without the publisher's count, the subscriber of that port that got the most stands in for it.
    Bytes expected_by(const Feed& feed, const FeedEnd& subscriber) const {
        if (!feed.publishers.empty()) {
            return published(feed, subscriber.usage.port);
        }
        const FeedEnd* best = nullptr;
        for (const auto& [name, end] : feed.subscribers) {
            if (end.usage.port == subscriber.usage.port && (best == nullptr || end.total() > best->total())) {
                best = &end;
            }
        }
        return best == nullptr || best == &subscriber ? Bytes(steps_.size()) : best->bytes;
    }

    void list_subscribers(const Feed& feed) {
        for (const auto& [name, end] : feed.subscribers) {
            const auto expected = expected_by(feed, end);
            const auto subscription = subscription_of(feed, end, expected);
            const auto is_judged = [&](std::size_t step) {
                return subscription.is_whole[step] && (feed.publishers.empty() || is_publisher_watched(feed, step));
            };
            std::uint64_t known = 0;
            std::uint64_t arrived = 0;
            double slip = 0;
            for (std::size_t step = 1; step + 1 < steps_.size(); ++step) {
                if (is_judged(step)) {
                    known += expected[step];
                    arrived += end.bytes[step];
                    for (const auto beside : {step - 1, step + 1}) {
                        slip += is_judged(beside) ? 0
                                                  : kTickDelaySeconds * static_cast<double>(expected[beside]) /
                                                        static_cast<double>(steps_[beside].range.length());
                    }
                }
            }
            const auto on_the_way =
                static_cast<double>(known) > static_cast<double>(arrived) + slip ? known - arrived : 0;
            const auto at_socket = std::min(
                end.total(),
                scaled(end.total(), end.missed_packets, std::reduce(end.packets.begin() + 1, end.packets.end() - 1)));
            const Usage& usage = end.usage;
            if (end.total() > 0) {
                result_.subscribers.add(
                    {feed.group, publishing_host(feed, 1), usage.host, usage.user, usage.uid, usage.program, usage.job},
                    {end.total() - at_socket, on_the_way + at_socket, known + at_socket,
                     static_cast<std::uint64_t>(subscription.silent_seconds)});
            }
        }
    }

    const LinkConfig& link_;
    std::span<const Slice> steps_;
    const Places& places_;
    const Network& network_;
    std::map<std::pair<std::string_view, std::string_view>, Feed> feeds_;
    Feeds result_;
};

}  // namespace

const Dataset& subscribers::dataset() {
    static const Dataset shape{
        .name = "subscribers",
        .keys = {"group", "publisher", "host", "user", "uid", "program", "job"},
        .measures = {{"received_bytes"}, {"missed_bytes"}, {"known_bytes"}, {"silent_seconds", Measure::Merge::max}},
        .weight = {missed_bytes},
    };
    return shape;
}

Feeds charge_feeds(const LinkConfig& link, std::span<const Slice> steps, const Places& places, const Network& network) {
    return FeedLedger(link, steps, places, network).charge();
}

}  // namespace inquest::ledger
