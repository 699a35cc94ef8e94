// Whom a finding blames or hurts. It names users and tenants, and history says whose jobs, accounts and teams they
// were.
#pragma once

#include "alerting/evidence.h"
#include "core/config.h"
#include "core/select.h"

namespace inquest {

class FindingOwners {
public:
    struct Party {
        enum class Role { cause, hurt, grew };

        Role role;
        std::string user;      // On a link.
        std::string tenant;    // Of storage.
        Evidence entry;        // What the evidence says of it, if anything.
        Rows rows;             // Its own in the finding's time.
        std::string kind;      // Of a finding about storage.
        bool is_whole = true;  // Hardly any of its rows have been left out.
    };

    // It refers to the history and the configuration.
    FindingOwners(const Finding& finding, const History& history, const Config& config);

    // Those whose rows pass the conditions, with only those rows. Who has sent much on a link for one team and a little
    // for another belongs to the first alone, and so does a tenant whose other team was not slow.
    std::vector<Party> within(const std::vector<Condition>& where) const;

    // What those rows have in a field of teams/owner_fields.h.
    std::set<std::string> names_in(const std::string& field, const std::vector<Condition>& where) const;

private:
    void add_users(const Finding& finding, const Evidence& evidence);
    void add_tenants(const Finding& finding, const Evidence& evidence);
    const std::vector<DerivedField>& fields_for(const Party& party) const {
        return party.tenant.empty() ? of_users_ : of_tenants_;
    }

    const History& history_;
    const Config& config_;
    TimeRange range_;
    std::vector<DerivedField> of_users_;
    std::vector<DerivedField> of_tenants_;
    std::vector<Party> parties_;
};

// Empty unless the member is a text.
std::string text_in(const Evidence& object, const char* name);

// Adds what the parties have in these fields to `about`.
void add_owner_names(Finding& finding, const std::vector<std::string>& fields, const History& history,
                     const Config& config);

}  // namespace inquest
