// Attributes, items, comparisons and calls of any object.
#include "internal.h"

KW_BEGIN(pybind11)
namespace detail {

object checked(PyObject* owned) {
  if (!owned) throw error_already_set();
  return reinterpret_steal<object>(owned);
}

int checked(int status) {
  if (status < 0) throw error_already_set();
  return status;
}

object apply_operator(const char* name, handle left, handle right) {
  const object function = imported("operator", name);
  return right ? function(left, right) : function(left);
}

template <typename Self>
accessor object_api<Self>::attr(const char* name) const {
  return {self().ptr(), name};
}

template <typename Self>
accessor object_api<Self>::attr(handle name) const {
  return {self().ptr(), borrow(name), accessor::attribute};
}

template <typename Self>
accessor object_api<Self>::doc() const {
  return attr("__doc__");
}

template <typename Self>
unpacked object_api<Self>::operator*() const {
  return {self().ptr()};
}

template <typename Self>
iterator object_api<Self>::begin() const {
  return iter(self().ptr());
}

template <typename Self>
iterator object_api<Self>::end() const {
  return {};
}

template <typename Self>
bool object_api<Self>::is(handle other) const {
  return self().ptr() == other.ptr();
}

template <typename Self>
handle object_api<Self>::get_type() const {
  return static_cast<PyObject*>(kernel_wheels::type_of(self().ptr()));
}

template <typename Self>
ssize_t object_api<Self>::ref_count() const {
  const object count = imported("sys", "getrefcount");
  const tuple holding = make_tuple(handle(self().ptr()));
  return ssize_t{int_(checked(PyObject_Call(count.ptr(), holding.ptr(), nullptr)))} - 1;
}

template <typename Self>
object object_api<Self>::operator-() const {
  return apply_operator("neg", self().ptr(), {});
}

template <typename Self>
object object_api<Self>::operator~() const {
  return apply_operator("invert", self().ptr(), {});
}

#define KW_COMPARISON(name, code)                                              \
  template <typename Self>                                                     \
  bool object_api<Self>::name(handle other) const {                            \
    return checked(PyObject_RichCompareBool(self().ptr(), other.ptr(), code)); \
  }
KW_COMPARISON(equal, Py_EQ)
KW_COMPARISON(not_equal, Py_NE)
KW_COMPARISON(operator<, Py_LT)
KW_COMPARISON(operator<=, Py_LE)
KW_COMPARISON(operator>, Py_GT)
KW_COMPARISON(operator>=, Py_GE)

template class object_api<handle>;
template class object_api<accessor>;

const object& accessor::get() const {
  if (value_) return value_;
  if (name_) return value_ = getattr(owner_, name_);
  if (kind_ == attribute) return value_ = getattr(owner_, key_);
  return value_ = checked(PyObject_GetItem(owner_.ptr(), key_.ptr()));
}

void accessor::set(const object& value) const {
  if (name_) {
    setattr(owner_, name_, value);
  } else if (kind_ == attribute) {
    setattr(owner_, key_, value);
  } else if (kind_ == tuple_item) {
    const ssize_t index = int_(key_);
    checked(PyTuple_SetItem(owner_.ptr(), index, value.inc_ref().ptr()));
  } else {
    checked(PyObject_SetItem(owner_.ptr(), key_.ptr(), value.ptr()));
  }
}

void call_arguments::add(unpacked values) {
  for (handle value : values.items) positional_.append(value);
}

void call_arguments::add(unpacked_keywords values) {
  for (const auto& [name, value] : dict(borrow(values.mapping))) add_keyword(name, value);
}

void call_arguments::add_keyword(handle name, handle value) {
  if (!keywords_) keywords_ = dict();
  if (keywords_.contains(name)) {
    throw type_error("got multiple values for the keyword argument " + std::string(repr(name)));
  }
  keywords_[name] = value;
}

object call_arguments::call(handle function) const {
  if (!function) throw cast_error("a null py::object was called");
  PyObject* result = PyObject_Call(function.ptr(), tuple(positional_).ptr(), keywords_.ptr());
  kernel_wheels::start_call();  // Python may have changed a tensor that C++ holds
  return checked(result);
}

std::shared_ptr<PyObject> shared_reference(handle value) {
  return {value.inc_ref().ptr(), [](PyObject* held) {
            if (!Py_IsInitialized()) return;
            const gil_scoped_acquire gil;
            Py_DecRef(held);
          }};
}

}  // namespace detail

bool hasattr(handle owner, const char* name) { return PyObject_HasAttrString(owner.ptr(), name); }

bool hasattr(handle owner, handle name) { return PyObject_HasAttr(owner.ptr(), name.ptr()); }

object getattr(handle owner, const char* name) { return getattr(owner, str(name)); }

object getattr(handle owner, handle name) {
  return detail::checked(PyObject_GetAttr(owner.ptr(), name.ptr()));
}

object getattr(handle owner, const char* name, handle otherwise) {
  return getattr(owner, str(name), otherwise);
}

object getattr(handle owner, handle name, handle otherwise) {
  if (PyObject* found = PyObject_GetAttr(owner.ptr(), name.ptr())) return detail::checked(found);
  PyErr_Clear();
  return detail::borrow(otherwise);
}

void setattr(handle owner, const char* name, handle value) { setattr(owner, str(name), value); }

void setattr(handle owner, handle name, handle value) {
  detail::checked(PyObject_SetAttr(owner.ptr(), name.ptr(), value.ptr()));
  kernel_wheels::start_call();  // as with `tensor.data = ...`
}

void delattr(handle owner, const char* name) { setattr(owner, name, handle()); }

bool isinstance(handle value, handle type) {
  return detail::checked(PyObject_IsInstance(value.ptr(), type.ptr()));
}

size_t len(handle value) {
  const ssize_t size = PyObject_Size(value.ptr());
  if (size < 0) throw error_already_set();
  return size;
}

ssize_t hash(handle value) {
  const ssize_t code = PyObject_Hash(value.ptr());
  if (code == -1) throw error_already_set();
  return code;
}

std::ostream& operator<<(std::ostream& out, const handle& value) {
  return out << detail::view_of(str(value));
}

KW_END
