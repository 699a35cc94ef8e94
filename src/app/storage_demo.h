#pragma once

namespace inquest {

// Runs demo/storage.py of the checkout that this binary was built in. Gives its exit status.
int run_storage_demo();

}  // namespace inquest
