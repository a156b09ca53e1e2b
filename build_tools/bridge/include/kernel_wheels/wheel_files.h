// Finds the wheel's other files, wherever it was installed.
#pragma once

#include <string>

namespace kernel_wheels {

// The folder of this library.
const std::string& library_folder();

// Has one subfolder for each kernel table. `arch` may include features, as in "gfx942:xnack-".
inline std::string code_object_folder(const std::string& arch) {
  return library_folder() + "/code_objects/" + arch.substr(0, arch.find(':'));
}

}  // namespace kernel_wheels
