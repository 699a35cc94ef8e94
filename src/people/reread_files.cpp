#include "people/reread_files.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/units.h"
#include "core/limit.h"
#include "io/query/full_links.h"
#include "io/query/view.h"
#include "links/query/link_tables.h"

namespace inquest {
namespace {

struct Remote {
    std::string path, server, data_site, site;

    auto operator<=>(const Remote&) const = default;
};

struct Reads {
    std::int64_t read_bytes = 0;
    std::int64_t size_bytes = 0;
    std::int64_t written_bytes = 0;
    std::int64_t files = 1;

    // A copy must cross once, and again for all that was written to it.
    std::int64_t saving() const { return read_bytes - size_bytes - written_bytes; }
};

using ReadsByPath = std::map<Remote, Reads>;

// Less may be a retry, or read-ahead.
bool is_reread(const Reads& reads) {
    return reads.size_bytes > 0 && 2 * reads.saving() >= reads.size_bytes;
}

Table paths_section(const char* name, const char* field, const ReadsByPath& all, const SiteMap& sites,
                    std::size_t limit) {
    using enum Column::Kind;
    std::vector<std::pair<Remote, Reads>> ranked(all.begin(), all.end());
    std::ranges::stable_sort(ranked, std::greater{}, [](const auto& each) { return each.second.saving(); });
    Table section{
        .name = name,
        .title = fmt::format("{} that crossed again and again, and what one copy at the reading site would have saved:",
                             name)};
    section.title.front() = static_cast<char>(std::toupper(section.title.front()));
    if (limit > 0 && ranked.size() > limit) {
        section.notes.push_back(
            fmt::format("{} more {} are left out; --limit 0 lists all", ranked.size() - limit, name));
        ranked.resize(limit);
    }
    for (const auto& [remote, reads] : ranked) {
        const auto links = sites.links_between(remote.data_site, remote.site);
        add_row(section, {{{field}, remote.path},
                          {{"server"}, remote.server},
                          {{"site"}, remote.site},
                          {{"data_site"}, remote.data_site},
                          {{"link"}, links.empty() ? Cell{} : Cell(links)},
                          {{"files", count, std::string_view(field) == "file"}, reads.files},
                          {{"size_bytes", bytes}, reads.size_bytes},
                          {{"read_bytes", bytes}, reads.read_bytes},
                          {{"saving_bytes", bytes}, reads.saving()}});
    }
    return section;
}

// The servers that a host in another site has read from.
std::vector<std::string> remote_servers(const QueryInput& input, const std::vector<Condition>& where, auto place_of) {
    const auto rows = select_requests(input.history, input.config,
                                      {.range = input.query.range, .by = {"host", "server"}, .where = where})
                          .rows();
    std::set<std::string> servers;
    for (std::size_t row = 0; row < rows.size(); ++row) {
        if (place_of(rows.key(row, 0), rows.key(row, 1))) {
            servers.emplace(rows.key(row, 1));
        }
    }
    return {servers.begin(), servers.end()};
}

}  // namespace

void add_reread_files(Table& table, const QueryInput& input, const SiteMap& sites) {
    std::map<std::pair<std::string, std::string>, std::optional<Remote>> places;
    const auto place_of = [&](std::string_view host, std::string_view server) -> const std::optional<Remote>& {
        const auto [known, is_new] = places.try_emplace({std::string(host), std::string(server)});
        if (const auto address = is_new ? address_of_server(server) : std::nullopt) {
            const std::string data_site(input.config.get<Network>().sites.site_of(*address));
            if (const auto site = sites.site_of_host(host, data_site); sites.are_apart(site, data_site)) {
                known->second = {"", std::string(server), data_site, site};
            }
        }
        return known->second;
    };
    auto where = input.query.where;
    where.push_back({"op", "read"});
    const auto servers = remote_servers(input, where, place_of);
    const auto rows = servers.empty() ? Rows(io::requests(), {})
                                      : select_requests(input.history, input.config,
                                                        {.range = input.query.range,
                                                         .by = {"host", "server", "file"},
                                                         .where = where,
                                                         .filters = {{"server", servers}}})
                                            .rows();
    ReadsByPath files;
    double unsized_bytes = 0;
    for (std::size_t row = 0; row < rows.size(); ++row) {
        const auto file = rows.key(row, "file");
        const auto bytes = static_cast<std::int64_t>(rows.value(row, io::bytes));
        const bool is_named = file.starts_with('/') || file.starts_with(io::kInExport);
        if (auto remote = place_of(rows.key(row, kHostKey), rows.key(row, "server"))) {
            const auto size = is_named ? static_cast<std::int64_t>(rows.value(row, io::file_bytes)) : 0;
            unsized_bytes += size == 0 ? static_cast<double>(bytes) : 0;
            remote->path = file;
            Reads& reads = files[*remote];
            reads.read_bytes += bytes;
            reads.size_bytes = std::max(reads.size_bytes, size);
        }
    }
    // Whoever writes a file, and from wherever, outdates its copy.
    auto written = files.empty() ? Rows(io::requests(), {})
                                 : select_requests(whole_of(input.history), input.config,
                                                   {.range = input.query.range,
                                                    .by = {"server", "file"},
                                                    .where = {{"op", "write"}},
                                                    .filters = {{"server", servers}}})
                                       .rows();
    ReadsByPath directories;
    for (auto& [remote, reads] : files) {
        reads.written_bytes =
            static_cast<std::int64_t>(written.value(written.row({remote.server, remote.path}), io::bytes));
        if (is_reread(reads)) {
            auto above = remote;
            above.path.resize(std::max<std::size_t>(1, above.path.rfind('/')));
            Reads& sum = directories.try_emplace(above, Reads{.files = 0}).first->second;
            sum = {sum.read_bytes + reads.read_bytes, sum.size_bytes + reads.size_bytes,
                   sum.written_bytes + reads.written_bytes, sum.files + 1};
        }
    }
    std::erase_if(files, [](const auto& each) { return !is_reread(each.second); });
    std::erase_if(directories, [](const auto& each) { return each.second.files < 2; });
    table.sections.push_back(paths_section("directories", "folder", directories, sites, input.query.limit));
    table.sections.push_back(paths_section("files", "file", files, sites, input.query.limit));
    if (unsized_bytes > 0) {
        table.notes.push_back(fmt::format(
            "{} was read between sites from files whose name or size is unknown, and may have been read again too",
            format_bytes(unsized_bytes)));
    }
}

}  // namespace inquest
