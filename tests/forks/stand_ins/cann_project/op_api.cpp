// Says what it is given, in the order of the pinned operator's definition.
#include <cstdint>
#include <cstdio>
#include <string>

using T = const std::string*;
extern "C" int aclDestroyTensor(T);

extern "C" int aclnnSparseFlashAttentionGetWorkspaceSize(T query, T key, T value, T indices, T table,
                                                         T query_lengths, T key_lengths, T query_rope,
                                                         T key_rope, double scale, int64_t block,
                                                         char* query_layout, char* key_layout,
                                                         int64_t mode, T out, uint64_t* bytes, void**) {
  for (T t : {query, key, value, indices, table, query_lengths, key_lengths, query_rope, key_rope, out}) {
    std::printf("%s ", t ? t->c_str() : "none");
  }
  std::printf("%.3f %ld %s %s %ld\n", scale, block, query_layout, key_layout, mode);
  *bytes = 64;
  return scale < 0 ? 161002 : aclDestroyTensor(nullptr);
}

extern "C" int aclnnSparseFlashAttention(void* workspace, uint64_t bytes, void*, void* stream) {
  std::printf("launched with %lu bytes on %p\n", workspace ? bytes : 0, stream);
  return std::fflush(stdout);
}
