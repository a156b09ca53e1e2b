// numpy arrays. Their shape and data can be read without the GIL.
#pragma once

#include <kernel_wheels/objects/buffer.h>

KW_BEGIN(pybind11)

class dtype : public object {
  KW_OBJECT_TYPE(dtype, object)
  dtype() = default;
  explicit dtype(const char* name) : dtype(str(name)) {}
  template <typename T>
  static dtype of() {
    return from_format(format_descriptor<std::remove_cv_t<T>>::format());
  }
  static bool check_(handle value);
  ssize_t itemsize() const;
  char kind() const;

 private:
  static object converted(handle value);
  static dtype from_format(const std::string& format);
};

namespace detail {

// Sizes or strides, from any container of integers or from braces.
struct extents : std::vector<ssize_t> {
  extents() = default;
  extents(std::initializer_list<ssize_t> values) : vector(values) {}
  template <typename T, std::enable_if_t<std::is_integral_v<T>, int> = 0>
  extents(std::initializer_list<T> values) : vector(values.begin(), values.end()) {}
  template <typename Container, typename = decltype(std::declval<Container>().data()[0] + 0)>
  extents(const Container& values) : vector(values.begin(), values.end()) {}
};

// The start of numpy's array object, which its ABI fixes.
struct array_fields {
  char* data;
  int ndim;
  ssize_t *shape, *strides;
  PyObject *base, *dtype;
  int flags;

  template <typename... Index>
  char* address(Index... index) const {
    ssize_t offset = 0;
    [[maybe_unused]] const ssize_t* stride = strides;
    ((offset += static_cast<ssize_t>(index) * *stride++), ...);
    return data + offset;
  }
};

template <typename T>
class unchecked_reference {
 public:
  explicit unchecked_reference(const array_fields& fields) : fields_(fields) {}
  template <typename... Index>
  T& operator()(Index... index) const {
    return *reinterpret_cast<T*>(fields_.address(index...));
  }
  T& operator[](ssize_t index) const { return (*this)(index); }
  ssize_t ndim() const { return fields_.ndim; }
  ssize_t shape(ssize_t axis) const { return fields_.shape[axis]; }

 private:
  array_fields fields_;
};

}  // namespace detail

class array : public buffer {
  KW_OBJECT_TYPE(array, buffer)
  enum { c_style = 1, f_style = 2, forcecast = 16 };

  array() : array(pybind11::dtype::of<double>(), {0}) {}
  // It copies `data`, unless it gets a `base` that keeps that memory alive.
  array(const pybind11::dtype& type, detail::extents shape, detail::extents strides = {},
        const void* data = nullptr, handle base = {})
      : array(make(type, shape, strides, data, base, c_style)) {}
  static bool check_(handle value);

  pybind11::dtype dtype() const { return reinterpret_borrow<pybind11::dtype>(fields().dtype); }
  ssize_t ndim() const { return fields().ndim; }
  const ssize_t* shape() const { return fields().shape; }
  const ssize_t* strides() const { return fields().strides; }
  ssize_t shape(ssize_t axis) const { return shape()[checked_axis(axis)]; }
  ssize_t strides(ssize_t axis) const { return strides()[checked_axis(axis)]; }
  ssize_t size() const;
  ssize_t itemsize() const { return dtype().itemsize(); }
  ssize_t nbytes() const { return size() * itemsize(); }
  int flags() const { return fields().flags; }
  bool writeable() const { return flags() & 0x400; }
  const void* data() const { return fields().data; }
  void* mutable_data() { return writable_fields().data; }

 protected:
  const detail::array_fields& fields() const;
  const detail::array_fields& writable_fields() const;
  ssize_t checked_axis(ssize_t axis) const;
  void check_index(std::initializer_list<ssize_t> index, bool is_whole) const;
  void check_rank(ssize_t rank) const;

  static object make(const pybind11::dtype& type, const detail::extents& shape,
                     const detail::extents& strides, const void* data, handle base, int flags);
  static bool matches(handle value, const pybind11::dtype& type, int flags);
  static object converted(handle value, handle type = {}, int flags = 0);
};

template <typename T, int Flags = array::forcecast>
class array_t : public array {
  KW_OBJECT_TYPE(array_t, array)
  array_t() : array_t(0) {}
  array_t(detail::extents shape, detail::extents strides, const T* data = nullptr, handle base = {})
      : array(make(pybind11::dtype::of<T>(), shape, strides, data, base, Flags)) {}
  explicit array_t(detail::extents shape, const T* data = nullptr, handle base = {})
      : array_t(std::move(shape), detail::extents(), data, base) {}
  explicit array_t(ssize_t count, const T* data = nullptr, handle base = {})
      : array_t(detail::extents{count}, data, base) {}
  static bool check_(handle value) { return matches(value, pybind11::dtype::of<T>(), Flags); }

  // Null if the value cannot be converted.
  static array_t ensure(handle value) {
    try {
      return {converted(value).release(), stolen_t{}};
    } catch (const error_already_set&) {
      return {handle(), stolen_t{}};
    }
  }

  constexpr ssize_t itemsize() const { return sizeof(T); }
  template <typename... Index>
  const T* data(Index... index) const {
    check_index({static_cast<ssize_t>(index)...}, false);
    return reinterpret_cast<const T*>(fields().address(index...));
  }
  template <typename... Index>
  T* mutable_data(Index... index) {
    writable_fields();
    return const_cast<T*>(data(index...));
  }
  template <typename... Index>
  const T& at(Index... index) const {
    check_index({static_cast<ssize_t>(index)...}, true);
    return *data(index...);
  }
  template <typename... Index>
  T& mutable_at(Index... index) {
    writable_fields();
    return const_cast<T&>(at(index...));
  }
  template <ssize_t Rank = -1>
  detail::unchecked_reference<const T> unchecked() const {
    check_rank(Rank);
    return detail::unchecked_reference<const T>(fields());
  }
  template <ssize_t Rank = -1>
  detail::unchecked_reference<T> mutable_unchecked() {
    check_rank(Rank);
    return detail::unchecked_reference<T>(writable_fields());
  }

 private:
  static object converted(handle value) {
    return array::converted(value, pybind11::dtype::of<T>(), Flags);
  }
};

template <typename T, int Flags>
inline constexpr bool detail::converts_on_load<array_t<T, Flags>> = true;

KW_END
