#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace inquest::trace {

// The kernel's symbols, from /proc/kallsyms. Reading them is slow, so they serve only where BPF and BTF cannot.
class KernelSymbols {
public:
    struct Symbol {
        std::uint64_t address = 0;
        std::string name;
        std::string module;  // empty when built in
    };

    explicit KernelSymbols(std::string_view kallsyms);
    static KernelSymbols of_this_kernel();

    // The sysctl kernel.kptr_restrict can make every address zero.
    bool has_addresses() const { return !symbols_.empty() && symbols_.back().address != 0; }

    // The symbol that the address lies in, or the empty text. Of several names, the one that the kernel itself prints.
    std::string name_at(std::uint64_t address) const;

    // Zero if there is no such symbol.
    std::uint64_t address_of(std::string_view name) const;

    const std::vector<Symbol>& all() const { return symbols_; }

private:
    std::vector<Symbol> symbols_;  // by address
};

}  // namespace inquest::trace
