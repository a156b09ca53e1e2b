// Describes a C++ argument or result type as data, from which the bridge derives both its schema
// type and pybind's conversion rules for it.
#pragma once

#include <cstddef>
#include <string>

namespace kernel_wheels {

struct ValueType {
  enum Kind {
    Bool,
    Signed,
    Unsigned,
    Float,
    String,
    Tensor,
    Dtype,
    Layout,
    MemoryFormat,
    Device,
    Generator,  // the slot owns a reference to the Python object
    Scalar,     // the slot owns a c10::Scalar; only ATen calls through Python have these
    Optional,
    // A schema calls all of these a list, but pybind accepts different objects for each.
    Vector,
    Array,
    Tuple,
    IntArrayRef,
  };

  Kind kind;
  size_t size = 0;  // bytes of an integer; items of an Array or a Tuple
  const ValueType* item = nullptr;

  bool is_list() const { return kind >= Vector; }
  const ValueType& innermost() const { return item ? item->innermost() : *this; }
  std::string schema() const;
};

}  // namespace kernel_wheels
