#include "links/ledger/service_shares.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace inquest::ledger {
namespace {

// Counters leave out TLS records, HTTP headers and TCP options. So small a remainder is overhead, not other payload.
constexpr double kOverheadShare = 0.02;

// Counters that exceed the payload by this much also count something else, such as a cache's hits.
constexpr double kExcessShare = 0.1;

// The IP bytes that carry a byte of payload in full packets.
constexpr double kBytesPerPayloadByte = 1500.0 / 1448;

using ByUser = std::map<std::string, double>;

double sum_of(const ByUser& bytes) {
    double sum = 0;
    for (const auto& [user, amount] : bytes) {
        sum += amount;
    }
    return sum;
}

// What a service moved in one direction.
struct Moved {
    double bytes = 0;
    double payload = 0;
    double opened_payload = 0;  // On connections that the service opened.

    void add(const Moved& more) {
        bytes += more.bytes;
        payload += more.payload;
        opened_payload += more.opened_payload;
    }
};

// One dealing in one slice. Counts are bytes of payload.
struct Account {
    Moved moved;
    ByUser counted;
    double estimated = 0;
    ByUser doubted;  // The part of `counted` that may be another user's.

    double payload() const { return moved.payload; }
    double shortfall() const { return std::max(0.0, payload() - sum_of(counted)); }
};

using Accounts = std::map<Dealing, Account>;

// Stand-ins for a dealing's site.
constexpr auto kRemoteSites = "";
constexpr auto kAllSites = "(all)";

Dealing with_site(Dealing dealing, std::string site) {
    dealing.site = std::move(site);
    return dealing;
}

Dealing with_direction(Dealing dealing, bool sent) {
    dealing.sent = sent;
    return dealing;
}

Moved moved_by(const Usage& usage, bool sent) {
    const auto bytes = static_cast<double>(usage.values[sent ? traffic::sent_bytes : traffic::received_bytes]);
    const auto packets = static_cast<double>(usage.values[sent ? traffic::sent_packets : traffic::received_packets]);
    const double header_bytes = (is_ipv6(usage.peer) ? 40 : 20) + (usage.protocol == "tcp" ? 32 : 8);
    const double sent_again = sent ? static_cast<double>(usage.values[traffic::retransmits]) : 0;
    const double payload =
        std::max(0.0, bytes - packets * header_bytes) * std::max(0.0, 1 - sent_again / std::max(1.0, packets));
    return {bytes, payload, usage.opened == "yes" ? payload : 0};
}

// Over all slices, since a counter's direction does not change, and one slice says little about it.
struct Totals {
    std::map<Dealing, Moved> moved;
    std::map<Dealing, double> counted;

    // Received, then sent.
    std::array<Moved, 2> both_ways(const Dealing& dealing) const {
        const auto one_way = [&](bool sent) {
            const auto found = moved.find(with_direction(dealing, sent));
            return found == moved.end() ? Moved{} : found->second;
        };
        return {one_way(false), one_way(true)};
    }
};

void add_payload(Accounts& accounts, Totals& totals, const Rows& traffic, const Places& places,
                 const Network& network) {
    for (std::size_t row = 0; row < traffic.size(); ++row) {
        const auto usage = usage_at(traffic, row, places, network);
        if (usage.service == nullptr) {
            continue;
        }
        for (const bool sent : {false, true}) {
            const Dealing dealing{std::string(usage.host), usage.service->name, std::string(usage.site), sent};
            const auto moved = moved_by(usage, sent);
            totals.moved[with_site(dealing, kAllSites)].add(moved);
            if (!traffic::stays_on_host(usage.site) && usage.site != usage.local_site) {
                accounts[dealing].moved.add(moved);
                totals.moved[dealing].add(moved);
                totals.moved[with_site(dealing, kRemoteSites)].add(moved);
            }
        }
    }
}

// By dealings without a direction. Counts without a site are under `kRemoteSites`.
Accounts read_counters(const Rows& counters, Totals& totals, const Places& places) {
    Accounts counts;
    for (std::size_t row = 0; row < counters.size(); ++row) {
        const auto site = places.site_called(counters.key(row, "site"));
        const Dealing dealing{std::string(counters.key(row, kHostKey)), std::string(counters.key(row, "service")),
                              std::string(site == kOther ? kRemoteSites : site)};
        const auto bytes = static_cast<double>(counters.value(row, services::bytes));
        auto& account = counts[dealing];
        account.counted[std::string(counters.key(row, "user"))] += bytes;
        account.estimated += static_cast<double>(counters.value(row, services::estimated_bytes));
        totals.counted[dealing] += bytes;
    }
    return counts;
}

// The directions that a counter divides: received, then sent.
struct Directions {
    std::array<bool, 2> divided{};
    bool guessed = false;

    bool is_one() const { return divided[0] != divided[1]; }
};

// A counter is not about a direction that moved less than it says. Where both moved enough, it is about the one that
// it matches. If it exceeds each it is about both, and otherwise nothing tells.
Directions directions_that_fit(double counted, const std::array<Moved, 2>& moved) {
    const auto holds = [&](bool sent) { return counted <= moved[sent ? 1 : 0].payload * (1 + kExcessShare); };
    const auto matches = [&](bool sent) { return counted >= moved[sent ? 1 : 0].payload * (1 - kExcessShare); };
    if (holds(false) != holds(true)) {
        return {{holds(false), holds(true)}};
    }
    if (!holds(true)) {
        return {{true, true}};
    }
    return matches(false) != matches(true) ? Directions{{matches(false), matches(true)}} : Directions{};
}

Directions directions_of(const Dealing& dealing, const Totals& totals, const Network& network) {
    const double counted = totals.counted.at(dealing);
    const auto moved = totals.both_ways(dealing);
    const auto service = std::ranges::find(network.services, dealing.service, &ServiceConfig::name);
    if (service != network.services.end() && service->counts_sent) {
        const bool sent = *service->counts_sent;
        return {{!sent, sent}, counted > moved[sent ? 1 : 0].payload * (1 + kExcessShare)};
    }
    auto directions = directions_that_fit(counted, moved);
    if (directions.is_one()) {
        return directions;
    }
    // A counter without a site may also count what stayed in the service's own.
    if (directions.divided[0] && dealing.site == kRemoteSites) {
        directions = directions_that_fit(counted, totals.both_ways(with_site(dealing, kAllSites)));
    }
    // What a service fetches or delivers by itself, as a cache does, it moves for its users.
    for (std::size_t way = 0; way < moved.size(); ++way) {
        const bool is_main = moved[way].payload > moved[1 - way].payload * kOverheadShare;
        directions.divided[way] =
            is_main && (directions.divided[way] || moved[way].opened_payload > moved[way].payload / 2);
    }
    const double payload = moved[directions.divided[1] ? 1 : 0].payload;
    directions.guessed = !directions.is_one() || std::abs(counted - payload) > payload * kExcessShare;
    return directions;
}

// The share of a user's part of `kept` that may be others', if all that is not kept of `counted` was this user's.
double doubted_share(double own, double counted, double kept) {
    const double others = counted - own;
    if (others <= 0 || kept >= counted) {
        return 0;
    }
    return kept <= others ? 1 : 1 - (kept - others) / (kept * own / counted);
}

// Counts that may belong to several sites or directions go to them by the payload that is still open there.
void add_counts(Accounts& accounts, const Dealing& dealing, const Account& counts, const Directions& directions) {
    const bool has_site = dealing.site != kRemoteSites;
    if (has_site) {
        accounts.try_emplace(with_direction(dealing, false));
        accounts.try_emplace(with_direction(dealing, true));
    }
    std::vector<std::pair<Account*, double>> open;
    double all_open = 0;
    for (auto each = accounts.lower_bound(dealing);
         each != accounts.end() && each->first.host == dealing.host && each->first.service == dealing.service &&
         (!has_site || each->first.site == dealing.site);
         ++each) {
        if (directions.divided[each->first.sent ? 1 : 0]) {
            all_open += open.emplace_back(&each->second, each->second.shortfall()).second;
        }
    }
    const double counted = sum_of(counts.counted);
    for (const auto& [account, bytes] : open) {
        const double share = all_open > 0 ? bytes / all_open : 1 / static_cast<double>(open.size());
        const bool guessed =
            directions.guessed || share < 1 - kOverheadShare || (!has_site && counted > all_open * (1 + kExcessShare));
        account->estimated += (guessed ? counted : counts.estimated) * share;
        for (const auto& [user, amount] : counts.counted) {
            account->counted[user] += amount * share;
            if (guessed) {
                account->doubted[user] +=
                    amount * share * doubted_share(amount, counted, std::min(bytes, counted * share));
            }
        }
    }
}

// Moves counts that `from` has no payload for to payload that `to` has no counts for.
void borrow(Account& to, Account& from) {
    const double counted = sum_of(from.counted);
    const double bytes = std::min(to.shortfall(), counted - from.payload());
    if (bytes <= 0) {
        return;
    }
    const auto move_share = [share = bytes / counted](double& source, double& target) {
        target += source * share;
        source -= source * share;
    };
    for (auto& [user, amount] : from.counted) {
        move_share(amount, to.counted[user]);
    }
    for (auto& [user, amount] : from.doubted) {
        move_share(amount, to.doubted[user]);
    }
    move_share(from.estimated, to.estimated);
}

// A counter runs ahead of the wire while bytes wait in a buffer, and behind it if it counts finished pieces.
void even_out(std::vector<Accounts>& all, std::span<const Slice> slices, std::ptrdiff_t direction) {
    const auto count = std::ssize(slices);
    for (std::ptrdiff_t here = 0; here < count; ++here) {
        const TimeRange reach{slices[here].range.since - kBufferTime, slices[here].range.until + kBufferTime};
        for (auto near = here + direction; near >= 0 && near < count && slices[near].range.since >= reach.since &&
                                           slices[near].range.until <= reach.until;
             near += direction) {
            for (auto& [dealing, account] : all[here]) {
                if (const auto other = all[near].find(dealing); other != all[near].end()) {
                    borrow(account, other->second);
                }
            }
        }
    }
}

// The payload of each dealing that clients with an agent keep for themselves.
std::map<Dealing, ByUser> kept_by_clients(const Slice& slice, const Places& places, const Network& network) {
    std::map<std::array<std::string_view, 4>, Dealing> served;  // By server, client, protocol and port.
    for (std::size_t row = 0; row < slice.service_traffic.size(); ++row) {
        const auto usage = usage_at(slice.service_traffic, row, places, network);
        if (usage.service != nullptr && usage.opened != "yes") {
            served.insert({{usage.host, places.host_of(usage.peer), usage.protocol, usage.port},
                           {std::string(usage.host), usage.service->name, std::string(usage.site)}});
        }
    }
    std::map<Dealing, ByUser> kept;
    for (std::size_t row = 0; row < slice.traffic.size() && !served.empty(); ++row) {
        const auto usage = usage_at(slice.traffic, row, places, network);
        const auto found = served.find({places.host_of(usage.peer), usage.host, usage.protocol, usage.port});
        if (is_known_client(usage) && found != served.end()) {
            for (const bool sent : {false, true}) {
                kept[with_direction(found->second, !sent)][std::string(usage.user)] += moved_by(usage, sent).payload;
            }
        }
    }
    return kept;
}

// Counts that a client's own row already stands for must not divide the other clients' bytes as well.
void take_out(Account& account, const ByUser& kept) {
    const double before = sum_of(account.counted);
    double nameless = 0;  // The service may know a client by another name.
    for (const auto& [user, payload] : kept) {
        if (const auto found = account.counted.find(user); found != account.counted.end()) {
            const double rest = found->second - payload;
            found->second = rest > payload * kOverheadShare ? rest : 0;
        } else {
            nameless += payload;
        }
    }
    const double named = sum_of(account.counted);
    for (auto& [user, amount] : account.counted) {
        const double share = doubted_share(amount, named, named - nameless);
        amount *= named > nameless ? 1 - nameless / named : 0;
        account.doubted[user] += amount * share;
    }
    const double after = sum_of(account.counted);
    account.estimated = nameless > after * kOverheadShare ? after : account.estimated * after / std::max(1.0, before);
    account.moved.payload = std::max(0.0, account.moved.payload - sum_of(kept));
    account.moved.bytes = std::max(0.0, account.moved.bytes - sum_of(kept) * kBytesPerPayloadByte);
}

// `payload` is what the counts are a part of.
Shares shares_of(const Account& account, double payload) {
    Shares shares;
    const double counted = sum_of(account.counted);
    if (payload - counted > payload * kOverheadShare) {
        shares.uncovered = std::llround(payload - counted);
    }
    for (const auto& [user, amount] : account.counted) {
        if (amount >= 1) {
            (user.empty() ? shares.uncovered : shares.users[user]) += std::llround(amount);
        }
    }
    for (const auto& [user, amount] : account.doubted) {
        shares.doubted[user] = std::min(1.0, amount / std::max(1.0, account.counted.at(user)));
    }
    shares.estimated = shares.users.empty() ? 0 : std::clamp(account.estimated / counted, 0.0, 1.0);
    return shares;
}

// Acknowledgements belong to whoever the bytes of the opposite direction belong to.
Shares shares_of(const Account& account, const Account& opposite) {
    if (account.payload() >= account.moved.bytes / 2 || account.payload() >= opposite.payload()) {
        return shares_of(account, account.payload());
    }
    return sum_of(opposite.counted) > sum_of(account.counted)
               ? shares_of(opposite, opposite.payload())
               : shares_of(account, account.moved.bytes / kBytesPerPayloadByte);
}

}  // namespace

bool is_known_client(const Usage& usage) {
    return usage.opened == "yes" && usage.has_owner() && usage.service == nullptr;
}

std::vector<std::map<Dealing, Shares>> service_shares(std::span<const Slice> slices, const Places& places,
                                                      const Network& network) {
    std::vector<Accounts> accounts(slices.size());
    std::vector<Accounts> counts(slices.size());
    Totals totals;
    for (std::size_t i = 0; i < slices.size(); ++i) {
        add_payload(accounts[i], totals, slices[i].service_traffic, places.at(slices[i].range.since), network);
        counts[i] = read_counters(slices[i].counters, totals, places);
    }
    for (std::size_t i = 0; i < slices.size(); ++i) {
        // Backwards, so that counts with a site come before those without.
        for (auto each = counts[i].rbegin(); each != counts[i].rend(); ++each) {
            add_counts(accounts[i], each->first, each->second, directions_of(each->first, totals, network));
        }
    }
    even_out(accounts, slices, -1);
    even_out(accounts, slices, 1);

    std::vector<std::map<Dealing, Shares>> result(slices.size());
    for (std::size_t i = 0; i < slices.size(); ++i) {
        for (const auto& [dealing, kept] : kept_by_clients(slices[i], places, network)) {
            if (const auto found = accounts[i].find(dealing); found != accounts[i].end()) {
                take_out(found->second, kept);
            }
        }
        for (const auto& [dealing, account] : accounts[i]) {
            const auto& opposite = accounts[i].at(with_direction(dealing, !dealing.sent));
            if (auto shares = shares_of(account, opposite); !shares.users.empty()) {
                result[i].emplace(dealing, std::move(shares));
            }
        }
    }
    return result;
}

}  // namespace inquest::ledger
