#include "sources/traffic/balance.h"

#include <algorithm>

#include "model/traffic_data.h"

namespace inquest {
namespace {

// After this long, the missing packets are taken to have been dropped between the two hooks, as by a firewall.
constexpr int kLongestDebtTicks = 3;

// What may be between an uplink and its socket at the turn of a second, for each measure.
constexpr std::array<std::int64_t, 4> kInTransit{0, 512'000, 0, 400};

std::size_t unattributed_row(Rows& owned, std::string_view site, std::string_view local_site, std::string_view local,
                             std::string_view peer, std::string_view protocol) {
    return owned.row(
        {kUnattributed, "", kUnattributed, kUnattributed, "", site, local_site, local, peer, protocol, "", ""});
}

}  // namespace

void Balance::settle(Account& account, bool last) {
    for (std::size_t i = 0; i < kMeasures; ++i) {
        const std::int64_t fresh = account.on_uplinks[i] - account.owned[i];
        const std::int64_t balance = account.carried[i] + fresh;
        const std::int64_t held =
            last ? 0 : std::clamp<std::int64_t>(fresh, 0, std::min(kInTransit[i], account.owned[i] / 50));
        account.due[i] = std::max<std::int64_t>(balance - held, 0);
        account.carried[i] = balance - account.due[i];
        account.ticks_in_debt[i] = account.carried[i] < 0 ? account.ticks_in_debt[i] + 1 : 0;
        if (account.ticks_in_debt[i] > kLongestDebtTicks) {
            account.carried[i] = std::min<std::int64_t>(fresh, 0);
            account.ticks_in_debt[i] = 0;
        }
    }
}

// Gives what is due to the peers for which the uplinks counted more than the owners did.
void Balance::name_peers(Rows& owned, const Rows& uplinks) {
    // NAT changes the local address between the two hooks, so that is left out of the comparison.
    const std::vector<std::string> keys{"site", "peer", "protocol"};
    Rows known(owned.dataset(), keys);
    known.merge(owned);
    for (std::size_t row = 0; row < uplinks.size(); ++row) {
        auto& due = accounts_.find(uplinks.key(row, 0))->second.due;
        if (due == Amounts{}) {
            continue;
        }
        const auto of_owners = known.values(known.row({uplinks.key(row, 0), uplinks.key(row, 3), uplinks.key(row, 4)}));
        std::array<std::uint64_t, kMeasures> share{};
        for (std::size_t i = 0; i < kMeasures; ++i) {
            const auto matched = std::min(of_owners[i], uplinks.value(row, i));
            of_owners[i] -= matched;
            share[i] = std::min<std::uint64_t>(uplinks.value(row, i) - matched, due[i]);
            due[i] -= static_cast<std::int64_t>(share[i]);
        }
        if (share != decltype(share){}) {
            owned.add(unattributed_row(owned, uplinks.key(row, 0), uplinks.key(row, 1), uplinks.key(row, 2),
                                       uplinks.key(row, 3), uplinks.key(row, 4)),
                      share);
        }
    }
}

void Balance::close(Rows& owned, const Rows& uplinks, std::string_view own_site, bool last) {
    const auto sum_by_site = [&](const Rows& rows, std::size_t column, Amounts Account::* side) {
        std::vector<Amounts*> sums;
        for (Rows::TextId id = 0; id < rows.text_count(column); ++id) {
            sums.push_back(&(accounts_[std::string(rows.text(column, id))].*side));
        }
        for (std::size_t row = 0; row < rows.size(); ++row) {
            for (std::size_t i = 0; i < kMeasures; ++i) {
                (*sums[rows.ids(row)[column]])[i] += static_cast<std::int64_t>(rows.value(row, i));
            }
        }
    };
    sum_by_site(owned, traffic::site, &Account::owned);
    sum_by_site(uplinks, 0, &Account::on_uplinks);

    bool any_due = false;
    for (auto& [site, account] : accounts_) {
        settle(account, last);
        any_due = any_due || account.due != Amounts{};
    }
    if (any_due) {
        name_peers(owned, uplinks);
    }
    for (auto& [site, account] : accounts_) {
        if (account.due != Amounts{}) {
            std::array<std::uint64_t, kMeasures> rest{};
            std::copy(account.due.begin(), account.due.end(), rest.begin());
            owned.add(unattributed_row(owned, site, own_site, kOther, kOther, kOther), rest);
        }
        account.owned = account.on_uplinks = {};
    }
}

}  // namespace inquest
