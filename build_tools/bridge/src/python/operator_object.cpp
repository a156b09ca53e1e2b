// Subclasses of torch's OpOverload and OpOverloadPacket, which a call enters with no Python code.
#include "../registry.h"
#include "function.h"

namespace kernel_wheels {
namespace {

// They follow the fields of the base class.
struct OperatorFields {
  Object (*vectorcall)(Object, const Object*, size_t, Object);
  Object op;       // the attribute `_op`, which torch replaces if the operator gains an overload
  Object builtin;  // its first value, which the loader keeps alive
  const Function* function;

  static inline size_t offset = 0;
  static OperatorFields& of(Object self) {
    return *reinterpret_cast<OperatorFields*>(static_cast<char*>(self) + offset);
  }
};

Object call_op_attribute(Object self, Object args, Object keywords) {
  return result_or_raise(nullptr, [&] {
    const Ref op(python().PyObject_GetAttrString(self, "_op"));
    return Ref(python().PyObject_Call(op, args, keywords));
  });
}

__attribute__((noinline)) Object call_replaced_op(Object self, const Arguments call) {
  return result_or_raise(nullptr, [&] {
    return Ref(call_op_attribute(self, positional_tuple(call), keyword_dict(call)));
  });
}

Object call_operator_object(Object self, const Object* values, size_t count, Object keywords) {
  const ptrdiff_t positional = count << 1 >> 1;  // the highest bit is a flag
  const OperatorFields& fields = OperatorFields::of(self);
  if (fields.op != fields.builtin) return call_replaced_op(self, {values, positional, keywords});
  return call_function(*fields.function, values, positional, keywords);
}

}  // namespace

// The loader calls these two with the GIL held. Each returns a Python object or raises.

// `size` is the larger of the two base classes' `__basicsize__`s.
KW_EXPORT Object kernel_wheels_make_subclass(Object base, Object name, Object size) {
  struct Member {  // a PyMemberDef
    const char* name;
    int type;
    size_t offset;
    int flags;
    const char* doc = nullptr;
  };
  struct Slot {  // a PyType_Slot
    int id;
    void* value;
  };
  struct Spec {  // a PyType_Spec
    const char* name;
    int size, item_size;
    unsigned flags;
    Slot* slots;
  };
  constexpr int kObjectType = 16, kSizeType = 19, kReadOnly = 1, kCallSlot = 50, kMembersSlot = 72;
  constexpr unsigned kHasVectorcall = 1 << 11;
  return result_or_raise(nullptr, [&] {
    const size_t offset = OperatorFields::offset = python().PyLong_AsLongLong(size);
    Member members[] = {{"__vectorcalloffset__", kSizeType, offset, kReadOnly},
                        {"_op", kObjectType, offset + offsetof(OperatorFields, op), 0},
                        {}};
    Slot slots[] = {
        {kCallSlot, reinterpret_cast<void*>(call_op_attribute)}, {kMembersSlot, members}, {}};
    Spec spec{strdup(text_of(name).data()), static_cast<int>(offset + sizeof(OperatorFields)), 0,
              kHasVectorcall, slots};
    return Ref(Python::find<Object(Spec*, Object)>("PyType_FromSpecWithBases")(&spec, base));
  });
}

// An object of such a subclass, whose `_op` is a result of kernel_wheels_make_function.
KW_EXPORT Object kernel_wheels_make_operator(Object subclass, Object builtin) {
  const Python& py = python();
  return result_or_raise(nullptr, [&] {
    const Function& function = function_at(Ref(py.PyObject_GetAttrString(builtin, "__self__")));
    Ref self(py.PyType_GenericAlloc(subclass, 0));
    OperatorFields::of(self) = {call_operator_object, Ref::borrowed(builtin).release(), builtin,
                                &function};
    return self;
  });
}

}  // namespace kernel_wheels
