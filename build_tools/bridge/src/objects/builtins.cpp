// Python's built-in types.
#include "internal.h"

KW_BEGIN(pybind11)
namespace detail {
namespace {

struct builtin_class {
  const char* name;
  const char* symbol = nullptr;  // null if a protocol decides
  PyObject* type = nullptr;
};

// In the order of `builtin`.
builtin_class builtin_classes[] = {{"str", "PyUnicode_Type"},
                                   {"bytearray", "PyByteArray_Type"},
                                   {"bool", "PyBool_Type"},
                                   {"int", "PyLong_Type"},
                                   {"float", "PyFloat_Type"},
                                   {"tuple", "PyTuple_Type"},
                                   {"list", "PyList_Type"},
                                   {"dict", "PyDict_Type"},
                                   {"set", "PySet_Type"},
                                   {"frozenset", "PyFrozenSet_Type"},
                                   {"bytes", "PyBytes_Type"},
                                   {"slice", "PySlice_Type"},
                                   {"type", "PyType_Type"},
                                   {"capsule", "PyCapsule_Type"},
                                   {"module", "PyModule_Type"},
                                   {"None"},
                                   {"callable"},
                                   {"iterator"},
                                   {"iterable"},
                                   {"sequence"}};

PyObject* class_for(builtin kind) {
  builtin_class& found = builtin_classes[static_cast<int>(kind)];
  if (!found.type) found.type = kernel_wheels::Python::find<PyObject>(found.symbol);
  return found.type;
}

template <typename Make, typename Set>
object filled_with_none(size_t size, Make make, Set set) {
  object made = checked(make(size));
  for (size_t i = 0; i < size; ++i) set(made.ptr(), i, none().release().ptr());
  return made;
}

}  // namespace

bool is_builtin(handle value, builtin kind) {
  if (!value) return false;
  switch (kind) {
    case builtin::none:
      return value.is_none();
    case builtin::function:
      return PyCallable_Check(value.ptr());
    case builtin::iterator:
      return PyIter_Check(value.ptr());
    case builtin::iterable:
      return kernel_wheels::Ref::or_empty(PyObject_GetIter(value.ptr())) != nullptr;
    case builtin::sequence:
      return PySequence_Check(value.ptr());
    default:
      return kernel_wheels::is_instance(value.ptr(), class_for(kind));
  }
}

object to_builtin(handle value, builtin kind) {
  if (!value || is_builtin(value, kind)) return borrow(value);
  if (kind < builtin::bytes) {
    return checked(PyObject_CallFunctionObjArgs(class_for(kind), value.ptr(), nullptr));
  }
  // A build cannot import most modules, so their placeholders pass for modules.
  if (kind == builtin::module_ && stand_in_maker) return borrow(value);
  throw type_error(kernel_wheels::str("expected ", builtin_classes[static_cast<int>(kind)].name,
                                      ", not ", str(value.get_type().attr("__name__"))));
}

object new_builtin(builtin kind) {
  return checked(PyObject_CallFunctionObjArgs(class_for(kind), nullptr));
}

std::string_view view_of(handle text) {
  if (bytearray::check_(text)) return {PyByteArray_AsString(text.ptr()), len(text)};
  return rethrowing([&] { return kernel_wheels::text_of(text.ptr()); });
}

tuple tuple_of(std::initializer_list<object> items) {
  object made = checked(PyTuple_New(items.size()));
  ssize_t position = 0;
  for (const object& item : items) PyTuple_SetItem(made.ptr(), position++, item.inc_ref().ptr());
  return reinterpret_steal<tuple>(made.release());
}

}  // namespace detail

using detail::checked;

str::str(std::string_view text)
    : object(checked(PyUnicode_FromStringAndSize(text.data(), text.size()))) {}

str::str(const bytes& utf8) : str(detail::view_of(utf8)) {}

str::str(handle value) : object(checked(PyObject_Str(value.ptr()))) {}

str::operator std::string() const { return std::string(detail::view_of(*this)); }

bytes::bytes(std::string_view data)
    : object(checked(PyBytes_FromStringAndSize(data.data(), data.size()))) {}

bytes::operator std::string() const { return std::string(detail::view_of(*this)); }

bytearray::bytearray(const char* data, size_t size)
    : object(checked(PyByteArray_FromStringAndSize(data, size))) {}

bytearray::operator std::string() const { return std::string(detail::view_of(*this)); }

int_::int_() : int_(0) {}

unsigned long long int_::bits(bool is_signed) const {
  const unsigned long long value =
      is_signed ? PyLong_AsLongLong(m_ptr) : PyLong_AsUnsignedLongLong(m_ptr);
  if (value == ~0ull && PyErr_Occurred()) throw error_already_set();
  return value;
}

iterator::pointer iterator::operator->() const {
  if (m_ptr && !has_item_) {
    item_ = reinterpret_steal<object>(PyIter_Next(m_ptr));
    has_item_ = true;
    if (!item_ && PyErr_Occurred()) throw error_already_set();
  }
  return &item_;
}

iterator& iterator::operator++() {
  operator->();
  has_item_ = false;
  return *this;
}

iterator iterator::operator++(int) {
  operator->();
  const iterator before = *this;
  has_item_ = false;
  return before;
}

tuple::tuple(size_t size) : object(detail::filled_with_none(size, PyTuple_New, PyTuple_SetItem)) {}

list::list(size_t size) : object(detail::filled_with_none(size, PyList_New, PyList_SetItem)) {}

void list::clear() const { attr("clear")(); }

void dict::clear() const { attr("clear")(); }

void set::clear() const { attr("clear")(); }

dict::item_iterator& dict::item_iterator::operator++() {
  if (!PyDict_Next(items_.ptr(), &position_, &item_.first.ptr(), &item_.second.ptr())) {
    position_ = -1;
  }
  return *this;
}

dict::item_iterator dict::item_iterator::operator++(int) {
  const item_iterator before = *this;
  ++*this;
  return before;
}

slice::slice(ssize_t start, ssize_t stop, ssize_t step)
    : slice(int_(start), int_(stop), int_(step)) {}

slice::slice(handle start, handle stop, handle step)
    : object(detail::builtin_named("slice")(start, stop, step)) {}

bool slice::compute(ssize_t length, ssize_t* start, ssize_t* stop, ssize_t* step,
                    ssize_t* count) const {
  using Compute = int(PyObject*, ssize_t, ssize_t*, ssize_t*, ssize_t*, ssize_t*);
  const auto indices = kernel_wheels::Python::find<Compute>("PySlice_GetIndicesEx");
  return indices(m_ptr, length, start, stop, step, count) == 0;
}

bool slice::compute(size_t length, size_t* start, size_t* stop, size_t* step, size_t* count) const {
  const auto as_signed = [](size_t* value) { return reinterpret_cast<ssize_t*>(value); };
  return compute(static_cast<ssize_t>(length), as_signed(start), as_signed(stop), as_signed(step),
                 as_signed(count));
}

capsule::capsule(const void* value, const char* name, void (*on_delete)(PyObject*))
    : object(checked(PyCapsule_New(const_cast<void*>(value), name, on_delete))) {}

capsule::capsule(const void* value, const char* name, void (*on_delete)(void*))
    : capsule(
          value, name, +[](PyObject* dying) {
            if (const auto call = reinterpret_cast<void (*)(void*)>(PyCapsule_GetContext(dying))) {
              const detail::kept_error error;
              call(PyCapsule_GetPointer(dying, PyCapsule_GetName(dying)));
            }
          }) {
  checked(PyCapsule_SetContext(m_ptr, reinterpret_cast<void*>(on_delete)));
}

capsule::capsule(void (*on_delete)())
    : capsule(
          reinterpret_cast<void*>(on_delete),
          +[](void* function) { reinterpret_cast<void (*)()>(function)(); }) {}

void* capsule::pointer() const {
  void* value = PyCapsule_GetPointer(m_ptr, name());
  if (!value) throw error_already_set();
  return value;
}

str repr(handle value) { return checked(PyObject_Repr(value.ptr())); }

iterator iter(handle value) { return checked(PyObject_GetIter(value.ptr())); }

KW_END
