#include "links/ledger/service_shares.h"

#include <algorithm>
#include <cmath>

namespace inquest::ledger {
namespace {

// Counters leave out TLS records, HTTP headers and TCP options. So small a remainder is overhead, not other payload.
constexpr double kOverheadShare = 0.02;

// Counters that exceed the payload by this much also count something else, such as a cache's hits.
constexpr double kExcessShare = 0.1;

using ByUser = std::map<std::string, double>;

double sum_of(const ByUser& bytes) {
    double sum = 0;
    for (const auto& [user, amount] : bytes) {
        sum += amount;
    }
    return sum;
}

// One dealing in one slice, in bytes of payload.
struct Account {
    double sent = 0;
    double received = 0;
    ByUser counted;
    double estimated = 0;

    // A counter does not say which way its bytes went, and a relay moves each of them both ways.
    double payload() const { return std::max(sent, received); }
    double shortfall() const { return std::max(0.0, payload() - sum_of(counted)); }
};

using Accounts = std::map<Dealing, Account>;

double payload_of(const Usage& usage, traffic::Value bytes, traffic::Value packets) {
    const std::uint64_t header_bytes = (is_ipv6(usage.peer) ? 40 : 20) + (usage.protocol == "tcp" ? 32 : 8);
    return static_cast<double>(usage.values[bytes] -
                               std::min(usage.values[bytes], usage.values[packets] * header_bytes));
}

void add_payload(Accounts& accounts, const Rows& traffic, const Places& places, const Network& network) {
    for (std::size_t row = 0; row < traffic.size(); ++row) {
        const auto usage = usage_at(traffic, row, places, network);
        if (usage.service == nullptr || traffic::stays_on_host(usage.site) || usage.site == usage.local_site) {
            continue;
        }
        auto& account = accounts[{std::string(usage.host), usage.service->name, std::string(usage.site)}];
        const auto packets = static_cast<double>(std::max<std::uint64_t>(1, usage.values[traffic::sent_packets]));
        const double first_tries = std::max(0.0, 1 - static_cast<double>(usage.values[traffic::retransmits]) / packets);
        account.sent += payload_of(usage, traffic::sent_bytes, traffic::sent_packets) * first_tries;
        account.received += payload_of(usage, traffic::received_bytes, traffic::received_packets);
    }
}

// Counts without a site go to the sites by the payload that is still open there.
void add_unlabelled(Accounts& accounts, const Dealing& anywhere, const Account& unlabelled) {
    std::vector<std::pair<Account*, double>> open;
    double all_open = 0;
    for (auto each = accounts.lower_bound(anywhere);
         each != accounts.end() && each->first.host == anywhere.host && each->first.service == anywhere.service;
         ++each) {
        all_open += open.emplace_back(&each->second, each->second.shortfall()).second;
    }
    const double counted = sum_of(unlabelled.counted);
    for (const auto& [account, bytes] : open) {
        const double share = all_open > 0 ? bytes / all_open : 1 / static_cast<double>(open.size());
        for (const auto& [user, amount] : unlabelled.counted) {
            account->counted[user] += amount * share;
        }
        const bool guessed = share < 1 - kOverheadShare || counted > all_open * (1 + kExcessShare);
        account->estimated += (guessed ? counted : unlabelled.estimated) * share;
    }
}

void add_counters(Accounts& accounts, const Rows& counters, const Places& places) {
    Accounts unlabelled;
    for (std::size_t row = 0; row < counters.size(); ++row) {
        const auto site = places.site_called(counters.key(row, "site"));
        const bool labelled = !site.empty() && site != kOther;
        auto& account =
            (labelled ? accounts
                      : unlabelled)[{std::string(counters.key(row, kHostKey)),
                                     std::string(counters.key(row, "service")), std::string(labelled ? site : "")}];
        account.counted[std::string(counters.key(row, "user"))] +=
            static_cast<double>(counters.value(row, services::bytes));
        account.estimated += static_cast<double>(counters.value(row, services::estimated_bytes));
    }
    for (const auto& [anywhere, account] : unlabelled) {
        add_unlabelled(accounts, anywhere, account);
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

Shares shares_of(const Account& account) {
    Shares shares;
    for (const auto& [user, amount] : account.counted) {
        if (amount >= 1) {
            shares.users[user] = std::llround(amount);
        }
    }
    if (account.shortfall() > account.payload() * kOverheadShare) {
        shares.uncovered = std::llround(account.shortfall());
    }
    shares.estimated = shares.users.empty() ? 0 : std::clamp(account.estimated / sum_of(account.counted), 0.0, 1.0);
    return shares;
}

}  // namespace

std::vector<std::map<Dealing, Shares>> service_shares(std::span<const Slice> slices, const Places& places,
                                                      const Network& network) {
    std::vector<Accounts> accounts(slices.size());
    for (std::size_t i = 0; i < slices.size(); ++i) {
        add_payload(accounts[i], slices[i].service_traffic, places, network);
        add_counters(accounts[i], slices[i].counters, places);
    }
    even_out(accounts, slices, -1);
    even_out(accounts, slices, 1);

    std::vector<std::map<Dealing, Shares>> result(slices.size());
    for (std::size_t i = 0; i < slices.size(); ++i) {
        for (const auto& [dealing, account] : accounts[i]) {
            if (auto shares = shares_of(account); !shares.users.empty()) {
                result[i].emplace(dealing, std::move(shares));
            }
        }
    }
    return result;
}

}  // namespace inquest::ledger
