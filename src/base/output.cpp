#include "base/output.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdio>
#include <cstdlib>
#include <optional>

#include "base/error.h"
#include "base/file.h"
#include "base/handle.h"
#include "base/log.h"
#include "base/text.h"

namespace inquest {
namespace {

std::optional<unsigned> id_from_sudo(const char* variable) {
    const char* const text = std::getenv(variable);
    return ::geteuid() == 0 && text != nullptr ? parse_number<unsigned>(text) : std::nullopt;
}

bool belongs_to_caller(const struct stat& file) {
    return file.st_uid == 0 || file.st_uid == ::geteuid() || file.st_uid == id_from_sudo("SUDO_UID");
}

// By descriptor, and only for what we have just made: a name may be swapped for a link at any time.
void give_to_caller(const Fd& made, const std::string& path) {
    const auto uid = id_from_sudo("SUDO_UID");
    if (uid && ::fchown(made.get(), *uid, id_from_sudo("SUDO_GID").value_or(-1)) != 0) {
        const int code = errno;
        log_warning(system_error("give " + path + " to the user who ran sudo", code).what());
    }
}

// The links that stand for this process's own descriptors are the only ones that are followed.
Fd open_if_stream(const std::string& path) {
    if (path == "/dev/stdout" || path == "/dev/stderr" || path.starts_with("/dev/fd/") ||
        path.starts_with("/proc/self/fd/")) {
        Fd stream(::open(path.c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC));
        if (!stream) {
            const int code = errno;
            throw system_error("write " + path, code);
        }
        return stream;
    }
    const auto is_stream = [](const struct stat& file) {
        return S_ISCHR(file.st_mode) || (S_ISFIFO(file.st_mode) && belongs_to_caller(file));
    };
    struct stat file{};
    if (::lstat(path.c_str(), &file) != 0 || !is_stream(file)) {
        return {};
    }
    Fd stream(::open(path.c_str(), O_WRONLY | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC));
    if (!stream || ::fstat(stream.get(), &file) != 0 || !is_stream(file)) {
        const int code = stream ? EEXIST : errno;
        throw system_error("write " + path, code);
    }
    return stream;
}

// A new file: others may hold the old one open, or have another link to it.
void replace_file(const std::string& path, const std::function<void(const Fd&, const std::string&)>& fill) {
    auto draft = path.substr(0, path.rfind('/') + 1) + ".inquest-XXXXXX";
    const Fd file(::mkostemp(draft.data(), O_CLOEXEC));
    if (!file) {
        const int code = errno;
        throw system_error("write " + path, code);
    }
    try {
        fill(file, draft);
        give_to_caller(file, path);
        if (::rename(draft.c_str(), path.c_str()) != 0) {
            const int code = errno;
            throw system_error("write " + path, code);
        }
    } catch (const Error&) {
        ::unlink(draft.c_str());
        throw;
    }
}

}  // namespace

void write_output(const std::string& path, std::string_view content) {
    if (const auto stream = open_if_stream(path)) {
        write_all(stream.get(), content, path);
    } else {
        replace_file(path, [&](const Fd& file, const std::string&) { write_all(file.get(), content, path); });
    }
}

void write_output_through(const std::string& path, const std::function<void(const std::string&)>& fill) {
    if (struct stat found{};
        path.starts_with("/dev/std") || path == "-" || (::stat(path.c_str(), &found) == 0 && !S_ISREG(found.st_mode))) {
        throw bad_input(path + " is not a plain file", "give a file to write");
    }
    replace_file(path, [&](const Fd&, const std::string& draft) { fill(draft); });
}

void make_output_directory(const std::string& path) {
    for (std::size_t end = 0; end != std::string::npos;) {
        end = path.find('/', end + 1);
        const auto part = path.substr(0, end);
        struct stat found{};
        if (::mkdir(part.c_str(), 0700) == 0) {
            const Fd made(::open(part.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
            give_to_caller(made, part);
        } else if (const int code = errno; code != EEXIST) {
            throw system_error("make the directory " + path, code);
        } else if (::lstat(part.c_str(), &found) == 0 && S_ISLNK(found.st_mode) && !belongs_to_caller(found)) {
            throw Error(part + " is a symbolic link that another user made");
        }
    }
}

}  // namespace inquest
