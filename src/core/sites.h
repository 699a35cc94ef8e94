#pragma once

#include <string>
#include <vector>

#include "base/address.h"

namespace inquest {

class Sites {
public:
    struct Entry {
        Prefix prefix;
        std::string site;
    };

    static constexpr std::size_t kMaxSites = 1000;
    static constexpr std::size_t kMaxPrefixes = 16000;

    // A prefix that another site has is bad input.
    void add(const std::string& site, Prefix prefix);

    // The site of the longest prefix that holds the address, or the empty text.
    std::string_view site_of(const Address& address) const;

    bool has(std::string_view site) const;
    const std::vector<std::string>& names() const { return names_; }

    // Sorted by prefix.
    const std::vector<Entry>& entries() const { return entries_; }

private:
    std::vector<Entry>::const_iterator place_of(const Prefix& prefix) const;

    std::vector<std::string> names_;
    std::vector<Entry> entries_;
    std::vector<unsigned> lengths_;  // Longest first.
};

}  // namespace inquest
