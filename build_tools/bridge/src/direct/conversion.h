// Python objects to and from the slots of an operator's stack.
#pragma once

#include <kernel_wheels/boxing.h>

#include "python.h"

namespace kernel_wheels {

// What the loader found in the running torch. runtime/_direct.py has the same fields.
struct TorchHooks {
  Object tensor_type;
  Object parameter_type;
  Object is_negated;
  Object registrations;  // a set, which grows when Python code registers a kernel
  // While one of these is true in the calling thread, something must see the call.
  bool (*has_function_mode)();
  bool (*is_profiling)();
  bool (*includes_key)(uint16_t);
  uint16_t watching_keys[3];
  // torch 2.14 has these two in its shim.
  AOTITorchError (*from_object)(Object, AtenTensorHandle*);
  AOTITorchError (*to_object)(AtenTensorHandle, Object, Object*);
  // Earlier ones keep the tensor at this offset in its object, and export this.
  size_t tensor_offset;
  Object (*wrap)(AtenTensorHandle);
};

class Converter {
 public:
  explicit Converter(const TorchHooks& torch) : torch_(torch) {}

  static bool knows(std::string_view type) {
    const std::string_view base = type.substr(0, type.find_first_of("?["));
    return base == "Tensor" || base == "int" || base == "float" || base == "bool" || base == "str";
  }

  // Whether the object is exactly of the schema's type. Anything else is left to the dispatcher,
  // with its coercions and its errors.
  bool fits(Object object, std::string_view type) const {
    if (type.back() == '?') return object == py._Py_NoneStruct || fits(object, inner(type));
    const Object kind = py.type_of(object);
    switch (type.back() == ']' ? '[' : type.front()) {
      case '[':
        if (kind != py.PyList_Type && kind != py.PyTuple_Type) return false;
        for (ptrdiff_t i = 0; i < py.PyObject_Size(object); ++i) {
          if (!fits(item(object, i), inner(type))) return false;
        }
        return true;
      case 'T':
        return (kind == torch_.tensor_type || kind == torch_.parameter_type) && is_plain(object);
      case 'b':
        return kind == py.PyBool_Type;
      case 's':
        return kind == py.PyUnicode_Type && succeeded(py.PyUnicode_AsUTF8AndSize(object, nullptr));
      default:
        if (kind == py.PyFloat_Type) return type.front() == 'f';
        return kind == py.PyLong_Type && succeeded(py.PyLong_AsLongLong(object) != -1);
    }
  }

  StableIValue to_slot(Object object, std::string_view type) const {
    if (type.back() == '?') {
      if (object == py._Py_NoneStruct) return 0;
      return reinterpret_cast<StableIValue>(new StableIValue(to_slot(object, inner(type))));
    }
    switch (type.back() == ']' ? '[' : type.front()) {
      case '[': {
        std::vector<StableIValue> items(py.PyObject_Size(object));
        for (size_t i = 0; i < items.size(); ++i) items[i] = to_slot(item(object, i), inner(type));
        return give_list(items);
      }
      case 'T':
        return reinterpret_cast<StableIValue>(new_handle_of(object));
      case 'b':
        return py.PyObject_IsTrue(object);
      case 'f':
        return Box<double>::give(py.PyFloat_AsDouble(object));
      case 's': {
        ptrdiff_t length;
        const char* text = py.PyUnicode_AsUTF8AndSize(object, &length);
        return Box<std::string>::give({text, static_cast<size_t>(length)});
      }
      default:
        return py.PyLong_AsLongLong(object);
    }
  }

  // Frees the slot. On failure it gives None, with Python's error set.
  Object from_slot(StableIValue slot, std::string_view type) const {
    Object object = from_slot_or_null(slot, type);
    return object ? object : py.none();
  }

  const Python py;

 private:
  static std::string_view inner(std::string_view type) {
    return type.substr(0, type.size() - (type.back() == '?' ? 1 : 2));
  }

  Object item(Object sequence, ptrdiff_t index) const {
    const bool is_list = py.type_of(sequence) == py.PyList_Type;
    return (is_list ? py.PyList_GetItem : py.PyTuple_GetItem)(sequence, index);
  }

  bool succeeded(bool surely) const {
    if (surely || !py.PyErr_Occurred()) return true;
    py.PyErr_Clear();
    return false;
  }

  AtenTensorHandle held_in(Object tensor) const {
    return reinterpret_cast<AtenTensorHandle>(static_cast<char*>(tensor) + torch_.tensor_offset);
  }

  AtenTensorHandle new_handle_of(Object tensor) const {
    AtenTensorHandle handle;
    if (torch_.from_object) {
      KW_SHIM(torch_.from_object, tensor, &handle);
    } else {
      KW_SHIM(aoti_torch_new_tensor_handle, held_in(tensor), &handle);
    }
    return handle;
  }

  // The dispatcher sends a meta tensor to the fake, and resolves a lazy view first.
  bool is_plain(Object object) const {
    const AtenTensorHandle tensor = torch_.from_object ? new_handle_of(object) : held_in(object);
    int32_t device = 0, dtype = 0;
    int64_t count = 0;
    bool dense = false;
    const bool is_read = !aoti_torch_get_device_type(tensor, &device) &&
                         !aoti_torch_get_dtype(tensor, &dtype) &&
                         !aoti_torch_get_numel(tensor, &count) &&
                         !aoti_torch_is_contiguous(tensor, &dense);
    if (torch_.from_object) aoti_torch_delete_tensor_object(tensor);
    if (!is_read || device == static_cast<int32_t>(c10::kMeta)) return false;
    if (c10::isComplexType(static_cast<c10::ScalarType>(dtype))) return false;
    // A negated view is the imaginary part of a complex tensor, so it has gaps. Asking is slow.
    return (dense && count > 1) || !py.says_yes(torch_.is_negated, object);
  }

  Object from_slot_or_null(StableIValue slot, std::string_view type) const {
    Unboxing unused;
    if (type.back() == '?') {
      const std::unique_ptr<StableIValue> held(reinterpret_cast<StableIValue*>(slot));
      return held ? from_slot(*held, inner(type)) : nullptr;
    }
    switch (type.back() == ']' ? '[' : type.front()) {
      case '[': {
        const std::vector<StableIValue> items = take_list(slot);
        Object list = py.PyList_New(items.size());
        if (!list) throw std::bad_alloc();
        for (size_t i = 0; i < items.size(); ++i) {
          py.PyList_SetItem(list, i, from_slot(items[i], inner(type)));
        }
        return list;
      }
      case 'T': {
        const std::unique_ptr<AtenTensorOpaque, AOTITorchError (*)(AtenTensorHandle)> tensor(
            reinterpret_cast<AtenTensorHandle>(slot), aoti_torch_delete_tensor_object);
        bool is_defined;
        KW_SHIM(aoti_torch_is_defined, tensor.get(), &is_defined);
        if (!is_defined) return nullptr;
        if (!torch_.to_object) return torch_.wrap(tensor.get());
        Object object;
        KW_SHIM(torch_.to_object, tensor.get(), nullptr, &object);
        return object;
      }
      case 'b':
        return py.PyBool_FromLong(Box<bool>::take(slot, unused));
      case 'f':
        return py.PyFloat_FromDouble(Box<double>::take(slot, unused));
      case 's': {
        const std::string text = Box<std::string>::take(slot, unused);
        return py.PyUnicode_FromStringAndSize(text.data(), text.size());
      }
      default:
        return py.PyLong_FromLongLong(static_cast<int64_t>(slot));
    }
  }

  const TorchHooks torch_;
};

}  // namespace kernel_wheels
