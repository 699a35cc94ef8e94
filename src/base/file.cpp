#include "base/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include <fmt/core.h>

#include "base/error.h"
#include "base/handle.h"
#include "base/text.h"
#include "base/units.h"

namespace inquest {

std::optional<std::string> try_read_file(const std::string& path, std::size_t limit_bytes) {
    const Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file) {
        return std::nullopt;
    }
    std::string content;
    std::array<char, 16384> buffer;
    while (content.size() < limit_bytes) {
        const auto got = ::read(file.get(), buffer.data(), std::min(buffer.size(), limit_bytes - content.size()));
        if (got == 0) {
            break;
        }
        if (got > 0) {
            content.append(buffer.data(), got);
        } else if (errno != EINTR) {
            return std::nullopt;
        }
    }
    return content;
}

std::string read_file(const std::string& path, std::size_t limit_bytes) {
    auto content = try_read_file(path, limit_bytes + 1);
    if (!content) {
        const int code = errno;
        throw bad_input(system_error("read " + path, code).what());
    }
    if (content->size() > limit_bytes) {
        throw bad_input(fmt::format("{} is larger than the limit of {}", path, format_bytes(limit_bytes)));
    }
    return std::move(*content);
}

std::string read_secret(const std::string& path) {
    const auto content = read_file(path, 4000);
    const auto secret = trim(without_bom(content));
    if (secret.empty()) {
        throw bad_input(path + " is empty");
    }
    if (secret.find_first_of("\r\n") != std::string_view::npos) {
        throw bad_input(path + " has more than one line", "leave only the secret in it");
    }
    return std::string(secret);
}

void write_file(const std::string& path, std::string_view content) {
    const Fd file(::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644));
    while (file) {
        const auto put = ::write(file.get(), content.data(), content.size());
        if (put < 0 && errno != EINTR) {
            break;
        }
        content.remove_prefix(std::max<ssize_t>(put, 0));
        if (content.empty()) {
            return;
        }
    }
    const int code = errno;
    throw system_error("write " + path, code);
}

std::vector<std::string> list_folder(const std::string& path) {
    std::vector<std::string> names;
    if (const Handle<DIR, closedir> folder{::opendir(path.c_str())}) {
        while (const dirent* entry = ::readdir(folder.get())) {
            if (const std::string_view name = entry->d_name; name != "." && name != "..") {
                names.emplace_back(name);
            }
        }
    }
    std::sort(names.begin(), names.end());
    return names;
}

void make_folders(const std::string& path, unsigned mode) {
    for (std::size_t end = 0; end != std::string::npos;) {
        end = path.find('/', end + 1);
        if (::mkdir(path.substr(0, end).c_str(), end == std::string::npos ? mode : 0755) != 0 && errno != EEXIST) {
            const int code = errno;
            throw system_error("make the folder " + path, code);
        }
    }
}

std::optional<std::string> find_program(std::string_view name) {
    const char* const path = std::getenv("PATH");
    const auto folders = fmt::format("{}:/usr/sbin:/sbin", path != nullptr ? path : "/usr/bin:/bin");
    for (const auto folder : split(folders, ':')) {
        if (auto candidate = fmt::format("{}/{}", folder, name); ::access(candidate.c_str(), X_OK) == 0) {
            return candidate;
        }
    }
    return std::nullopt;
}

}  // namespace inquest
