// Part of the libtorch_cpu stub library: records what STABLE_TORCH_LIBRARY blocks define when the
// build loads the library to list its operators.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

char* recorded = nullptr;
size_t recorded_size = 0;
FILE* const record = open_memstream(&recorded, &recorded_size);

int open_library(const char* name_space, void** library) {
  *library = strdup(name_space);
  return 0;
}

}  // namespace

extern "C" {

// Each definition is "namespace::schema", ended by a form feed. A namespace that the library
// claims for itself has an empty schema.
const char* kernel_wheels_recorded_schemas() {
  std::fflush(record);
  return recorded;
}

int aoti_torch_library_def(void* library, const char* schema) {
  std::fprintf(record, "%s::%s\f", static_cast<const char*>(library), schema);
  return 0;
}

int torch_library_def_with_tags(void* library, const char* schema) {
  return aoti_torch_library_def(library, schema);
}

int aoti_torch_library_init_def(const char* name_space, const char*, uint32_t, void** library) {
  std::fprintf(record, "%s::\f", name_space);
  return open_library(name_space, library);
}

int aoti_torch_library_init_fragment(const char* name_space, const char*, uint32_t,
                                     void** library) {
  return open_library(name_space, library);
}

int aoti_torch_library_init_impl(const char* name_space, const char*, const char*, uint32_t,
                                 void** library) {
  return open_library(name_space, library);
}

int aoti_torch_delete_library_object(void* library) {
  std::free(library);
  return 0;
}

int aoti_torch_library_impl() { return 0; }
int torch_library_impl() { return 0; }
}
