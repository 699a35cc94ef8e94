#include "teams/workload_name.h"

namespace inquest {
namespace {

constexpr std::string_view kDigits = "0123456789";

// Kubernetes makes its random suffixes and its hashes of these, so that they spell no word.
constexpr std::string_view kRandomLetters = "bcdfghjklmnpqrstvwxz2456789";
constexpr std::string_view kHashLetters = "456789bcdf";

bool drop_suffix(std::string_view& name, std::string_view letters, std::size_t shortest, std::size_t longest) {
    const auto dash = name.rfind('-');
    const auto suffix = name.substr(dash + 1);
    const bool fits = dash != std::string_view::npos && dash > 0 && suffix.size() >= shortest &&
                      suffix.size() <= longest && suffix.find_first_not_of(letters) == std::string_view::npos;
    name = fits ? name.substr(0, dash) : name;
    return fits;
}

}  // namespace

std::string_view workload_of(std::string_view pod) {
    if (!drop_suffix(pod, kRandomLetters, 5, 5)) {
        drop_suffix(pod, kDigits, 1, 4);  // A StatefulSet's ordinal.
    } else if (!drop_suffix(pod, kHashLetters, 6, 10)) {
        drop_suffix(pod, kDigits, 8, 8);  // The minute for which a CronJob was scheduled.
    }
    return pod;
}

}  // namespace inquest
