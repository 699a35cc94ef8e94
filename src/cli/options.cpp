#include "cli/options.h"

#include <unistd.h>

#include <array>
#include <cstdio>

#include "base/error.h"
#include "base/log.h"
#include "core/config_reader/load.h"
#include "format/table/csv.h"
#include "format/table/json.h"
#include "format/table/text.h"
#include "http/url.h"

namespace inquest {
namespace {

constexpr const char* kDefaultDataDirectory = "/var/lib/inquest";

}  // namespace

CommandOption config_option() {
    return {"config", "FILE", std::string("The configuration (default ") + kDefaultConfigPath + ", if it exists)"};
}

CommandOption data_option() {
    return {"data", "DIR", std::string("The directory of the history (default ") + kDefaultDataDirectory + ")"};
}

CommandOption cgroup_option() {
    return {"cgroup", "DIR", "Watch only this cgroup v2 subtree, and this network namespace's interfaces"};
}

CommandOption hub_option(std::string help) {
    return {"hub", "URL", std::move(help) + "; may be repeated", true};
}

CommandOption json_option() {
    return {"json", "", "Print JSON"};
}

CommandOption csv_option() {
    return {"csv", "", "Print CSV"};
}

Config config_from(const Arguments& arguments) {
    auto config = load_config(product().sections, arguments.value("config"));
    if (arguments.has("hub")) {
        config.edit<HubConfig>().urls.clear();
        for (const auto& given : arguments.options.at("hub")) {
            for (const auto url : split(given, ',')) {
                Url::parse(config.edit<HubConfig>().urls.emplace_back(trim(url)));
            }
        }
    }
    return config;
}

std::string data_directory_from(const Arguments& arguments) {
    return arguments.value("data", kDefaultDataDirectory);
}

std::string host_from(const Arguments& arguments) {
    std::array<char, 256> own{};
    ::gethostname(own.data(), own.size() - 1);
    auto host = printable(arguments.value("host", own.data()));
    if (host.empty() || host.size() >= own.size()) {
        throw bad_input("a host's name must have from 1 to 255 bytes");
    }
    return host;
}

void print_table(const Table& table, const Arguments& arguments) {
    if (arguments.has("json") && arguments.has("csv")) {
        throw bad_input("choose one of --json and --csv");
    }
    print_output(arguments.has("json") ? to_json(table) : arguments.has("csv") ? to_csv(table) : to_text(table));
    if (arguments.has("csv")) {
        for (const auto& remark : remarks(table)) {
            log_info(remark);
        }
    }
}

void print_output(std::string_view text) {
    if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
        throw system_error("write to standard output");
    }
}

}  // namespace inquest
