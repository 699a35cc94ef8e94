#include "app/storage_demo.h"

#include <unistd.h>

#include <filesystem>

#include "base/error.h"
#include "base/process.h"

namespace inquest {

int run_storage_demo() {
    const std::filesystem::path program = own_program();
    const auto checkout = program.parent_path().parent_path();
    if (::access((checkout / "demo/storage.py").c_str(), R_OK) != 0) {
        throw Error("the storage demo boots a virtual machine, whose scripts come only with inquest's source",
                    "run `scripts/run demo storage` in a checkout");
    }
    return run_program(
        {"env", "--chdir", checkout, "INQUEST=" + program.string(), "/usr/bin/python3", "-B", "-m", "demo.storage"});
}

}  // namespace inquest
