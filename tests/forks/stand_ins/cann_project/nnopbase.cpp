// A tensor is the text that describes it.
#include <cstdint>
#include <string>

extern "C" std::string* aclCreateTensor(const int64_t* sizes, uint64_t count, int dtype,
                                        const int64_t*, int64_t offset, int, const int64_t*,
                                        uint64_t, void*) {
  std::string text = std::to_string(dtype) + ":";
  for (uint64_t i = 0; i < count; ++i) text += (i ? "x" : "") + std::to_string(sizes[i]);
  return new std::string(text + (offset ? "+" + std::to_string(offset) : ""));
}

extern "C" int aclDestroyTensor(const std::string* tensor) { return delete tensor, 0; }

extern "C" int aoti_torch_get_current_npu_stream(int32_t, void** stream) {
  return *stream = reinterpret_cast<void*>(0x5), 0;
}
