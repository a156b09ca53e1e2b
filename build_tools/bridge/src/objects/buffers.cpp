// The buffer protocol, and numpy's arrays.
#include <kernel_wheels/objects/array.h>

#include <numeric>

#include "internal.h"

KW_BEGIN(pybind11)
namespace {

using kernel_wheels::Python;

// A Py_buffer. It joined the limited API in Python 3.11, and is the same in 3.10.
struct buffer_view {
  void* memory;
  PyObject* owner;
  ssize_t bytes, itemsize;
  int readonly, ndim;
  char* format;
  ssize_t *shape, *strides, *suboffsets;
  void* internal;
};

object numpy(const char* name) {
  detail::header_size();  // looked up now, with the GIL, since reading an array needs it
  return detail::imported("numpy", name);
}

tuple as_tuple(const detail::extents& values) {
  return tuple(pybind11::cast(static_cast<const std::vector<ssize_t>&>(values)));
}

}  // namespace

bool buffer::check_(handle value) {
  static const auto has_buffer = Python::find<int(PyObject*)>("PyObject_CheckBuffer");
  return value && has_buffer(value.ptr());
}

object buffer::converted(handle value) {
  if (value && !check_(value)) throw type_error("expected an object with the buffer protocol");
  return detail::borrow(value);
}

buffer_info buffer::request(bool writable) const {
  static const auto acquire = Python::find<int(PyObject*, buffer_view*, int)>("PyObject_GetBuffer");
  static const auto release = Python::find<void(buffer_view*)>("PyBuffer_Release");
  constexpr int with_strides_and_format = 0x1c;
  auto view = std::make_unique<buffer_view>();
  detail::checked(acquire(ptr(), view.get(), with_strides_and_format | writable));
  buffer_info info;
  info.ptr = view->memory;
  info.itemsize = view->itemsize;
  info.size = view->itemsize ? view->bytes / view->itemsize : 0;
  info.format = view->format ? view->format : "B";
  info.ndim = view->ndim;
  info.shape.assign(view->shape, view->shape + view->ndim);
  // ctypes gives no strides.
  info.strides.resize(view->ndim);
  for (ssize_t axis = view->ndim, step = view->itemsize; axis-- > 0; step *= info.shape[axis]) {
    info.strides[axis] = view->strides ? view->strides[axis] : step;
  }
  info.readonly = view->readonly;
  info.view = std::shared_ptr<buffer_view>(view.release(), [](buffer_view* held) {
    const kernel_wheels::HoldGil gil;
    release(std::unique_ptr<buffer_view>(held).get());
  });
  return info;
}

bool memoryview::check_(handle value) {
  return value && isinstance(value, detail::imported("builtins", "memoryview"));
}

object memoryview::converted(handle value) {
  if (!value || check_(value)) return detail::borrow(value);
  return detail::imported("builtins", "memoryview")(value);
}

memoryview memoryview::from_memory(void* memory, ssize_t size, bool readonly) {
  static const auto make = Python::find<PyObject*(void*, ssize_t, int)>("PyMemoryView_FromMemory");
  return detail::checked(make(memory, size, readonly ? 0x100 : 0x200));
}

bool dtype::check_(handle value) { return value && isinstance(value, numpy("dtype")); }

object dtype::converted(handle value) { return value ? numpy("dtype")(value) : object(); }

dtype dtype::from_format(const std::string& format) {
  // numpy's own 64-bit integer is a `long`, and it writes a complex type as one capital letter.
  if (format == "q" || format == "Q") return dtype(format == "q" ? "int64" : "uint64");
  return dtype(str(format[0] == 'Z' ? std::string(1, format[1] - 'a' + 'A') : format));
}

ssize_t dtype::itemsize() const { return attr("itemsize").cast<ssize_t>(); }

char dtype::kind() const { return attr("kind").cast<char>(); }

bool array::check_(handle value) { return value && isinstance(value, numpy("ndarray")); }

bool array::matches(handle value, const pybind11::dtype& type, int flags) {
  if (!check_(value)) return false;
  const auto given = reinterpret_borrow<array>(value);
  const int order = flags & (c_style | f_style);
  return given.dtype().equal(type) && (given.flags() & order) == order;
}

object array::converted(handle value, handle type, int flags) {
  if (!value || (!type && check_(value))) return detail::borrow(value);
  const char* order = flags & c_style ? "C" : flags & f_style ? "F" : "K";
  if (!check_(value)) return numpy("asarray")(value, type ? type : none(), order);
  const char* casting = flags & forcecast ? "unsafe" : "safe";
  return numpy("asarray")(value).attr("astype")(type, order, casting, false, false);
}

object array::make(const pybind11::dtype& type, const detail::extents& shape,
                   const detail::extents& strides, const void* data, handle base, int flags) {
  const bool is_fortran = flags & f_style;
  detail::extents steps = strides;
  if (steps.empty()) {
    steps.resize(shape.size());
    ssize_t step = type.itemsize();
    for (size_t i = 0; i < shape.size(); ++i) {
      const size_t axis = is_fortran ? i : shape.size() - 1 - i;
      steps[axis] = std::exchange(step, step * shape[axis]);
    }
  }
  if (!data) return numpy("ndarray")(as_tuple(shape), type, none(), 0, as_tuple(steps));
  const bool is_readonly = check_(base) && !reinterpret_borrow<array>(base).writeable();
  dict interface;
  interface["version"] = 3;
  interface["shape"] = as_tuple(shape);
  interface["strides"] = as_tuple(steps);
  interface["typestr"] = type.attr("str");
  interface["data"] = pybind11::make_tuple(reinterpret_cast<uintptr_t>(data), is_readonly);
  const object owner = detail::imported("types", "SimpleNamespace")();
  owner.attr("__array_interface__") = interface;
  owner.attr("base") = base ? base : none();
  const object view = numpy("asarray")(owner);
  return base ? view : view.attr("copy")("A");
}

const detail::array_fields& array::fields() const {
  return detail::extra_of<detail::array_fields>(*this);
}

const detail::array_fields& array::writable_fields() const {
  if (!writeable()) throw std::domain_error("array is not writeable");
  return fields();
}

ssize_t array::size() const {
  return std::accumulate(shape(), shape() + ndim(), ssize_t{1}, std::multiplies<>());
}

ssize_t array::checked_axis(ssize_t axis) const {
  if (axis >= 0 && axis < ndim()) return axis;
  throw index_error(kernel_wheels::str("axis ", axis, " is not one of the array's ", ndim()));
}

void array::check_index(std::initializer_list<ssize_t> index, bool is_whole) const {
  ssize_t axis = 0;
  for (ssize_t position : index) {
    if (position < 0 || position >= shape(axis)) {
      throw index_error(kernel_wheels::str("index ", position, " is outside axis ", axis));
    }
    ++axis;
  }
  if (is_whole && axis != ndim()) {
    throw index_error(kernel_wheels::str(axis, " indices for an array with ", ndim(), " axes"));
  }
}

void array::check_rank(ssize_t rank) const {
  if (rank < 0 || rank == ndim()) return;
  throw std::domain_error(kernel_wheels::str("the array has ", ndim(), " axes, not ", rank));
}

KW_END
