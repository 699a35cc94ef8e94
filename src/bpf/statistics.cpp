#include "bpf/statistics.h"

#include <map>

#include <bpf/bpf.h>
#include <fmt/core.h>

#include "base/file.h"
#include "base/text.h"

namespace inquest {

Fd time_programs() {
    return Fd(bpf_enable_stats(BPF_STATS_RUN_TIME));
}

ProgramStatistics statistics_of_programs(pid_t process) {
    std::map<std::uint64_t, ProgramStatistics> by_id;
    const auto directory = fmt::format("/proc/{}/fdinfo/", process);
    for (const std::string& descriptor : list_directory(directory)) {
        const auto text = try_read_file(directory + descriptor).value_or("");
        std::map<std::string_view, std::uint64_t> fields;
        for (const auto line : split(text, '\n')) {
            const auto colon = line.find(':');
            fields[line.substr(0, colon)] = parse_number<std::uint64_t>(trim(line.substr(colon + 1))).value_or(0);
        }
        if (fields.contains("run_cnt")) {
            by_id[fields["prog_id"]] = {fields["run_cnt"], fields["run_time_ns"]};
        }
    }
    ProgramStatistics sum;
    for (const auto& [id, program] : by_id) {
        sum.runs += program.runs;
        sum.run_ns += program.run_ns;
    }
    return sum;
}

}  // namespace inquest
