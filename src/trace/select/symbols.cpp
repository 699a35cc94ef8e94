#include "trace/select/symbols.h"

#include <algorithm>
#include <charconv>

#include "base/file.h"
#include "base/text.h"

namespace inquest::trace {

KernelSymbols::KernelSymbols(std::string_view kallsyms) {
    // "ADDRESS TYPE NAME", and for a module's symbol a tab and "[MODULE]".
    for (const auto line : split(kallsyms, '\n')) {
        const auto space = line.find(' ');
        if (space == std::string_view::npos || space + 3 >= line.size()) {
            continue;
        }
        Symbol& symbol = symbols_.emplace_back();
        std::from_chars(line.begin(), line.begin() + space, symbol.address, 16);
        const auto rest = line.substr(space + 3);
        const auto bracket = rest.find("\t[");
        symbol.name = rest.substr(0, bracket);
        if (bracket != std::string_view::npos && rest.ends_with(']')) {
            symbol.module = rest.substr(bracket + 2, rest.size() - bracket - 3);
        }
    }
    // Built-in symbols come in order, and those of modules do not.
    const auto in_order = std::ranges::is_sorted_until(symbols_, {}, &Symbol::address);
    std::ranges::stable_sort(in_order, symbols_.end(), {}, &Symbol::address);
    std::ranges::inplace_merge(symbols_, in_order, {}, &Symbol::address);
}

KernelSymbols KernelSymbols::of_this_kernel() {
    constexpr std::size_t kLargestBytes = std::size_t{256} << 20U;
    return KernelSymbols(try_read_file("/proc/kallsyms", kLargestBytes).value_or(""));
}

std::string KernelSymbols::name_at(std::uint64_t address) const {
    const auto after = std::ranges::upper_bound(symbols_, address, {}, &Symbol::address);
    if (after == symbols_.begin()) {
        return {};
    }
    return std::ranges::lower_bound(symbols_, std::prev(after)->address, {}, &Symbol::address)->name;
}

std::uint64_t KernelSymbols::address_of(std::string_view name) const {
    const auto found = std::ranges::find(symbols_, name, &Symbol::name);
    return found == symbols_.end() ? 0 : found->address;
}

}  // namespace inquest::trace
