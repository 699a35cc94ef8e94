#include "io/model/errors.h"

#include <algorithm>
#include <cstring>
#include <map>

#include <fmt/core.h>

#include "io/model/shapes.h"

namespace inquest::io {
namespace {

const std::map<std::string_view, std::string_view>& outages() {
    static const std::map<std::string_view, std::string_view> words{
        {"ENOSPC", "no space is left"},
        {"EDQUOT", "the quota is exceeded"},
        {"ESTALE", "the file handle is stale"},
        {"EIO", "an I/O error"},
        {"EROFS", "the file system is read-only"},
        {"EREMOTEIO", "a fault in the server"},
        {"ESERVERFAULT", "a fault in the server"},
        {"EBADHANDLE", "the server refuses the file handle"},
        {"ENODEV", "the server has lost its device"},
        {"ENOLINK", "the path to the device has failed"},
        {"ENODATA", "the medium is damaged"},
        {"EBADE", "another host has reserved the device"},
        {"EILSEQ", "the data fails its check"},
        {"ETIMEDOUT", "no reply came in time"},
        {"ECONNREFUSED", "the server refuses connections"},
        {"ENOTCONN", "there is no connection"},
        {"EHOSTUNREACH", "there is no route to the server"},
        {"ENETUNREACH", "there is no route to the server"},
    };
    return words;
}

}  // namespace

Hold hold_of(std::string_view error) {
    static const std::map<std::string_view, Hold> holds{
        {kLockError, Hold::lock},
        {kLimitError, Hold::limit},
        {"NFS3ERR_JUKEBOX", Hold::try_later},
        {"NFS4ERR_DELAY", Hold::try_later},
        {"NFS4ERR_FILE_OPEN", Hold::try_later},
        {"NFS4ERR_GRACE", Hold::restart},
        {"NFS4ERR_STALE_CLIENTID", Hold::restart},
        {"NFS4ERR_STALE_STATEID", Hold::restart},
        {"NFS4ERR_BADSESSION", Hold::restart},
        {"NFS4ERR_DEADSESSION", Hold::restart},
        {"NLM_DENIED_GRACE_PERIOD", Hold::restart},
    };
    const auto found = error.empty() ? holds.end() : holds.find(error);
    return found == holds.end() ? Hold::none : found->second;
}

std::string error_name(unsigned error) {
    static const std::map<unsigned, std::string_view> of_kernel{
        {0, ""},
        {512, "ERESTARTSYS"},
        {521, "EBADHANDLE"},
        {523, "EBADCOOKIE"},
        {524, "ENOTSUPP"},
        {526, "ESERVERFAULT"},
        {528, "NFS3ERR_JUKEBOX"},
        {10008, "NFS4ERR_DELAY"},
        {10010, "NFS4ERR_DENIED"},
        {10011, "NFS4ERR_EXPIRED"},
        {10013, "NFS4ERR_GRACE"},
        {10022, "NFS4ERR_STALE_CLIENTID"},
        {10023, "NFS4ERR_STALE_STATEID"},
        {10024, "NFS4ERR_OLD_STATEID"},
        {10025, "NFS4ERR_BAD_STATEID"},
        {10033, "NFS4ERR_NO_GRACE"},
        {10046, "NFS4ERR_FILE_OPEN"},
        {10052, "NFS4ERR_BADSESSION"},
        {10078, "NFS4ERR_DEADSESSION"},
    };
    if (const auto found = of_kernel.find(error); found != of_kernel.end()) {
        return std::string(found->second);
    }
    const char* name = strerrorname_np(static_cast<int>(error));
    return name != nullptr ? name : std::to_string(error);
}

bool moves_data(std::string_view op) {
    return op == "read" || op == "write";
}

bool is_outage(std::string_view error, std::string_view op) {
    // A file that is open has passed its check of access, so the server has since locked this client out.
    return outages().contains(error) || ((error == "EACCES" || error == "EPERM") && moves_data(op));
}

bool is_stale_check(std::string_view error, std::string_view op) {
    return error == "ESTALE" && !moves_data(op) && op != "commit";
}

std::string error_in_words(std::string_view error) {
    if (error.empty() || error == kOther) {
        return "an error whose name was not kept";
    }
    const auto found = outages().find(error);
    return found == outages().end() ? std::string(error) : fmt::format("{} ({})", error, found->second);
}

std::uint64_t failures_in(const Rows& rows, std::size_t row) {
    const auto count = rows.value(row, errors);
    const bool is_unnamed_outage = count > 0 && rows.key(row, "error").empty() && 2 * count >= rows.value(row, ops) &&
                                   moves_data(rows.key(row, "op"));
    return is_unnamed_outage ? count : rows.value(row, failed);
}

}  // namespace inquest::io
