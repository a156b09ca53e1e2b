// Python's built-in types.
#pragma once

#include <kernel_wheels/objects/object.h>

KW_BEGIN(pybind11)

struct arg;

namespace detail {

enum class builtin {
  // Making one of these from another type calls the Python class, as in `int(value)`.
  str,
  bytearray,
  bool_,
  int_,
  float_,
  tuple,
  list,
  dict,
  set,
  frozenset,
  // Making one of these from another type is a TypeError.
  bytes,
  slice,
  type,
  capsule,
  module_,
  none,
  function,
  iterator,
  iterable,
  sequence,
};

bool is_builtin(handle value, builtin kind);
object to_builtin(handle value, builtin kind);
object new_builtin(builtin kind);
// The UTF-8 of a str, or the contents of a bytes or bytearray. It lives as long as the object.
std::string_view view_of(handle text);

}  // namespace detail

#define KW_BUILTIN(Name, Parent, kind)                                                    \
 public:                                                                                  \
  Name(handle value, borrowed_t) : Parent(value, borrowed_t{}) {}                         \
  Name(handle value, stolen_t) : Parent(value, stolen_t{}) {}                             \
  Name(const object& value)                                                               \
      : Parent(detail::to_builtin(value, detail::builtin::kind).release(), stolen_t{}) {} \
  Name(const detail::accessor& value) : Name(object(value)) {}                            \
  static bool check_(handle value) { return detail::is_builtin(value, detail::builtin::kind); }

class none : public object {
  KW_BUILTIN(none, object, none)
  none() : object(kernel_wheels::python_none(), borrowed_t{}) {}
};

class bytes;

class str : public object {
  KW_BUILTIN(str, object, str)
  str(const char* text = "") : str(std::string_view(text)) {}
  str(const char* text, size_t size) : str(std::string_view(text, size)) {}
  str(const std::string& text) : str(std::string_view(text)) {}
  str(std::string_view text);
  explicit str(const bytes& utf8);
  explicit str(handle value);

  operator std::string() const;
  template <typename... A>
  str format(A&&... arguments) const {
    return attr("format")(std::forward<A>(arguments)...);
  }
};

class bytes : public object {
  KW_BUILTIN(bytes, object, bytes)
  bytes(const char* data = "") : bytes(std::string_view(data)) {}
  bytes(const char* data, size_t size) : bytes(std::string_view(data, size)) {}
  bytes(const std::string& data) : bytes(std::string_view(data)) {}
  bytes(std::string_view data);
  explicit bytes(const str& text) : bytes(detail::view_of(text)) {}

  operator std::string() const;
  operator std::string_view() const { return detail::view_of(*this); }
};

class bytearray : public object {
  KW_BUILTIN(bytearray, object, bytearray)
  bytearray() : bytearray("", 0) {}
  bytearray(const char* data, size_t size);
  explicit bytearray(const std::string& data) : bytearray(data.data(), data.size()) {}

  size_t size() const { return len(*this); }
  explicit operator std::string() const;
};

class bool_ : public object {
  KW_BUILTIN(bool_, object, bool_)
  bool_(bool value = false) : object(value ? Py_True : Py_False, borrowed_t{}) {}
  operator bool() const { return m_ptr == Py_True; }
};

class int_ : public object {
  KW_BUILTIN(int_, object, int_)
  int_();
  template <typename T, std::enable_if_t<std::is_integral_v<T>, int> = 0>
  int_(T value)
      : object(detail::checked(std::is_signed_v<T> ? PyLong_FromLongLong(value)
                                                   : PyLong_FromUnsignedLongLong(value))) {}

  template <typename T, std::enable_if_t<std::is_integral_v<T>, int> = 0>
  operator T() const {
    return static_cast<T>(bits(std::is_signed_v<T>));
  }

 private:
  unsigned long long bits(bool is_signed) const;
};

class float_ : public object {
  KW_BUILTIN(float_, object, float_)
  float_(double value = 0) : object(detail::checked(PyFloat_FromDouble(value))) {}
  operator float() const { return static_cast<float>(PyFloat_AsDouble(m_ptr)); }
  operator double() const { return PyFloat_AsDouble(m_ptr); }
};

class iterator : public object {
  KW_BUILTIN(iterator, object, iterator)
  using iterator_category = std::input_iterator_tag;
  using difference_type = ssize_t;
  using value_type = handle;
  using reference = const handle;
  using pointer = const handle*;

  iterator() = default;
  static iterator sentinel() { return {}; }
  iterator& operator++();
  iterator operator++(int);
  reference operator*() const { return *operator->(); }
  pointer operator->() const;
  bool operator==(const iterator& other) const { return (*this)->ptr() == other->ptr(); }
  bool operator!=(const iterator& other) const { return !(*this == other); }

 private:
  mutable object item_;
  mutable bool has_item_ = false;  // item_ is then null only at the end
};

class iterable : public object {
  KW_BUILTIN(iterable, object, iterable)
  iterable() = default;
};

class sequence : public object {
  KW_BUILTIN(sequence, object, sequence)
  sequence() = default;
  size_t size() const { return len(*this); }
  bool empty() const { return size() == 0; }
};

class tuple : public object {
  KW_BUILTIN(tuple, object, tuple)
  explicit tuple(size_t size = 0);
  template <typename Index>
  detail::accessor operator[](Index&& index) const {
    return {*this, detail::to_object(std::forward<Index>(index)), detail::accessor::tuple_item};
  }
  size_t size() const { return len(*this); }
  bool empty() const { return size() == 0; }
};

class list : public object {
  KW_BUILTIN(list, object, list)
  explicit list(size_t size = 0);
  size_t size() const { return len(*this); }
  bool empty() const { return size() == 0; }
  void clear() const;
  template <typename T>
  void append(T&& item) const {
    detail::checked(PyList_Append(m_ptr, detail::to_object(std::forward<T>(item)).ptr()));
  }
  template <typename T>
  void insert(ssize_t index, T&& item) const {
    detail::checked(PyList_Insert(m_ptr, index, detail::to_object(std::forward<T>(item)).ptr()));
  }
};

class dict : public object {
  KW_BUILTIN(dict, object, dict)
  dict() : object(detail::new_builtin(detail::builtin::dict)) {}
  // From keyword arguments: `dict("a"_a = 1, **others)`.
  template <typename First, typename... Others,
            std::enable_if_t<std::is_base_of_v<arg, First> ||
                                 std::is_same_v<First, detail::unpacked_keywords>,
                             int> = 0>
  explicit dict(First first, Others... others)
      : object(dict().get_type()(std::move(first), std::move(others)...)) {}

  class item_iterator {
   public:
    using iterator_category = std::input_iterator_tag;
    using difference_type = ssize_t;
    using value_type = std::pair<handle, handle>;
    using reference = const value_type;
    using pointer = const value_type*;

    item_iterator() = default;
    explicit item_iterator(handle items) : items_(items), position_(0) { ++*this; }
    item_iterator& operator++();
    item_iterator operator++(int);
    reference operator*() const { return item_; }
    pointer operator->() const { return &item_; }
    bool operator==(const item_iterator& other) const { return position_ == other.position_; }
    bool operator!=(const item_iterator& other) const { return position_ != other.position_; }

   private:
    handle items_;
    ssize_t position_ = -1;
    value_type item_;
  };

  item_iterator begin() const { return item_iterator(*this); }
  item_iterator end() const { return {}; }
  size_t size() const { return len(*this); }
  bool empty() const { return size() == 0; }
  void clear() const;
};

class set : public object {
  KW_BUILTIN(set, object, set)
  set() : object(detail::new_builtin(detail::builtin::set)) {}
  size_t size() const { return len(*this); }
  bool empty() const { return size() == 0; }
  void clear() const;
  template <typename T>
  bool add(T&& item) const {
    return PySet_Add(m_ptr, detail::to_object(std::forward<T>(item)).ptr()) == 0;
  }
};

class frozenset : public object {
  KW_BUILTIN(frozenset, object, frozenset)
  size_t size() const { return len(*this); }
  bool empty() const { return size() == 0; }
};

class args : public tuple {
 public:
  using tuple::tuple;
};

class kwargs : public dict {
 public:
  using dict::dict;
};

class slice : public object {
  KW_BUILTIN(slice, object, slice)
  slice(ssize_t start, ssize_t stop, ssize_t step);
  slice(handle start, handle stop, handle step);
  bool compute(ssize_t length, ssize_t* start, ssize_t* stop, ssize_t* step, ssize_t* count) const;
  bool compute(size_t length, size_t* start, size_t* stop, size_t* step, size_t* count) const;
};

class function : public object {
  KW_BUILTIN(function, object, function)
  function() = default;
};

class type : public object {
  KW_BUILTIN(type, object, type)
  static handle handle_of(handle value) { return value.get_type(); }
  static type of(handle value) { return {value.get_type(), borrowed_t{}}; }
  template <typename T>
  static type of();
};

class capsule : public object {
  KW_BUILTIN(capsule, object, capsule)
  capsule() = default;
  explicit capsule(const void* value, const char* name = nullptr,
                   void (*on_delete)(PyObject*) = nullptr);
  capsule(const void* value, void (*on_delete)(PyObject*)) : capsule(value, nullptr, on_delete) {}
  capsule(const void* value, const char* name, void (*on_delete)(void*));
  capsule(const void* value, void (*on_delete)(void*)) : capsule(value, nullptr, on_delete) {}
  explicit capsule(void (*on_delete)());

  const char* name() const { return PyCapsule_GetName(m_ptr); }
  void set_name(const char* name) { detail::checked(PyCapsule_SetName(m_ptr, name)); }
  template <typename T = void>
  T* get_pointer() const {
    return static_cast<T*>(pointer());
  }
  template <typename T>
  operator T*() const {
    return get_pointer<T>();
  }

 private:
  void* pointer() const;
};

namespace literals {
inline str operator""_s(const char* text, size_t size) { return {text, size}; }
}  // namespace literals

str repr(handle value);
iterator iter(handle value);

KW_END
