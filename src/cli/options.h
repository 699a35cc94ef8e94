// Options that several commands share.
#pragma once

#include "cli/command.h"
#include "core/table.h"
#include "daemon/config/hub_config.h"
#include "daemon/config/store_config.h"
#include "product/modules.h"

namespace inquest {

constexpr const char* kDefaultHubDirectory = "/var/lib/inquest-hub";

CommandOption config_option();
CommandOption data_option();
CommandOption cgroup_option();
CommandOption hub_option(std::string help);
CommandOption json_option();
CommandOption csv_option();

// With the URLs of --hub in place of those of [hub].
Config config_from(const Arguments& arguments);
std::string data_directory_from(const Arguments& arguments);

// --host, or this machine's name.
std::string host_from(const Arguments& arguments);

// To standard output, as --json or --csv say. With CSV, gaps and notes go to standard error.
void print_table(const Table& table, const Arguments& arguments);

void print_output(std::string_view text);

}  // namespace inquest
