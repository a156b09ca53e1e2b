#include <dlfcn.h>
#include <kernel_wheels/wheel_files.h>

#include <stdexcept>

const std::string& kernel_wheels::library_folder() {
  // The loader opens the library by its absolute path, and dladdr returns that path.
  static const std::string folder = [] {
    Dl_info found;
    if (!dladdr(reinterpret_cast<void*>(&library_folder), &found)) {
      throw std::runtime_error("dladdr could not find the path of the wheel's library");
    }
    const std::string path = found.dli_fname;
    return path.substr(0, path.rfind('/'));
  }();
  return folder;
}
