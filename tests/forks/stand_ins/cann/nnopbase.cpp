// Stands in for CANN's libnnopbase. It prints what an op package passes to it, and runs nothing.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>

namespace {

using Tensor = std::string;  // the text that describes it

int print(const char* kind, size_t index, const std::string& text) {
  std::printf("%s%zu %s\n", kind, index, text.c_str());
  return std::fflush(stdout);
}

}  // namespace

extern "C" {

Tensor* aclCreateTensor(const int64_t* sizes, uint64_t count, int dtype, const int64_t*,
                        int64_t offset, int, const int64_t*, uint64_t, void*) {
  std::string text = std::to_string(dtype) + ":";
  for (uint64_t i = 0; i < count; ++i) text += (i ? "x" : "") + std::to_string(sizes[i]);
  return new Tensor(text + (offset ? "+" + std::to_string(offset) : ""));
}

int aclDestroyTensor(const Tensor* tensor) { return delete tensor, 0; }

int NnopbaseCreateExecutorSpace(void** space) { return *space = space, 0; }

void* NnopbaseGetExecutor(void* space, const char* type) { return print("type", 0, type), space; }

int NnopbaseAddInput(void*, const Tensor* tensor, uint32_t index) {
  return print("input", index, tensor ? *tensor : "none");
}

int NnopbaseAddOutput(void*, const Tensor* tensor, uint32_t index) {
  return print("output", index, *tensor);
}

int NnopbaseAddAttrWithDtype(void*, const unsigned char* bytes, size_t count, size_t index) {
  const char* digits = "0123456789abcdef";
  std::string hex;
  for (size_t i = 0; i < count; ++i) hex += {digits[bytes[i] / 16], digits[bytes[i] % 16]};
  return print("attribute", index, hex);
}

int NnopbaseRunForWorkspace(void*, uint64_t* bytes) {
  *bytes = 64;
  return std::getenv("TILING_FAILS") ? 161002 : 0;
}

int NnopbaseRunWithWorkspace(void*, void* stream, void* workspace, uint64_t bytes) {
  const std::string where = " bytes on stream " + std::to_string(reinterpret_cast<uintptr_t>(stream));
  return print("launch", 0, std::to_string(workspace ? bytes : 0) + where);
}

// torch-npu's.
int aoti_torch_get_current_npu_stream(int32_t, void** stream) {
  return *stream = reinterpret_cast<void*>(5), 0;
}
}
