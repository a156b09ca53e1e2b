#include <kernel_wheels/aten.h>

bool kernel_wheels::declare_library(const char* name_space, c10::DispatchKey key,
                                    void (*block)(torch::Library&)) {
  defer_registration([=](Registrations& into) {
    torch::Library library(name_space, key, into);
    block(library);
  });
  return true;
}

KW_BEGIN(torch)

CppFunction dispatch(DeviceType device, CppFunction function) {
  static const std::map<DeviceType, DispatchKey> keys = {{kCPU, DispatchKey::CPU},
                                                         {kCUDA, DispatchKey::CUDA},
                                                         {kHIP, DispatchKey::HIP},
                                                         {kMeta, DispatchKey::Meta},
                                                         {kMPS, DispatchKey::MPS},
                                                         {kXPU, DispatchKey::XPU},
                                                         {kPrivateUse1, DispatchKey::PrivateUse1}};
  TORCH_CHECK(keys.count(device), "the bridge has no dispatch key for ", device);
  return dispatch(keys.at(device), std::move(function));
}

Library& Library::def(const std::string& schema, const std::vector<Tag>& tags) {
  static constexpr const char* spellings[] = {KW_FOR_EACH_TAG(KW_NAME_STRING)};
  into_.definitions.push_back({name_space_, schema, {}});
  for (Tag tag : tags) into_.definitions.back().tags.push_back(spellings[static_cast<int>(tag)]);
  return *this;
}

Library& Library::def(const std::string& schema, CppFunction function,
                      const std::vector<Tag>& tags) {
  std::string name;
  std::istringstream(schema.substr(0, schema.find('('))) >> name;
  return def(schema, tags).impl(name, std::move(function));
}

Library& Library::impl(const std::string& name, CppFunction function) {
  static constexpr const char* spellings[] = {KW_FOR_EACH_DISPATCH_KEY(KW_NAME_STRING)};
  DispatchKey key = function.key.value_or(key_);
  if (key == DispatchKey::CatchAll) key = DispatchKey::CompositeImplicitAutograd;
  const std::string prefix = name_space_ + "::";
  function.op.name = name.rfind(prefix, 0) == 0 ? name.substr(prefix.size()) : name;
  into_.kernels.push_back({name_space_, spellings[static_cast<int>(key)], std::move(function.op)});
  return *this;
}

RegisterOperators& RegisterOperators::op(const std::string& schema, CppFunction function) {
  kernel_wheels::defer_registration([=](kernel_wheels::Registrations& into) {
    const size_t end = schema.find("::");
    TORCH_CHECK(end != std::string::npos, "RegisterOperators: ", schema, " has no namespace");
    Library(schema.substr(0, end).c_str(), DispatchKey::CatchAll, into).def(schema, function);
  });
  return *this;
}

KW_END
