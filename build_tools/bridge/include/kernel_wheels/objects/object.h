// py::handle and py::object, and what every Python value can do.
//
// The headers in this folder are pybind11's API on Python's limited API. Every binding unit parses
// them, so all code that is not a template is in src/objects/.
#pragma once

#include <Python.h>
#include <kernel_wheels/config.h>

#include <iterator>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace kernel_wheels {
// These are in every library, so that py::none() or a copy of the module needs no src/objects/.
void add_reference(PyObject* object);
void drop_reference(PyObject* object);
PyObject* python_none();
}  // namespace kernel_wheels

KW_BEGIN(pybind11)

using ssize_t = Py_ssize_t;
using size_t = std::size_t;

enum class return_value_policy : unsigned char {
  automatic,
  automatic_reference,
  take_ownership,
  copy,
  move,
  reference,
  reference_internal,
};

class handle;
class object;
class iterator;

namespace detail {

class accessor;
struct unpacked;

struct python_value {};
template <typename T>
inline constexpr bool is_python = std::is_base_of_v<python_value, std::remove_reference_t<T>>;

// What a handle and the result of `attr` or `[]` have in common.
template <typename Self>
class object_api : public python_value {
 public:
  accessor attr(const char* name) const;
  accessor attr(handle name) const;
  accessor doc() const;
  template <typename Key>
  accessor operator[](Key&& key) const;
  template <return_value_policy Policy = return_value_policy::automatic_reference, typename... A>
  object operator()(A&&... arguments) const;
  unpacked operator*() const;
  iterator begin() const;
  iterator end() const;
  template <typename T>
  T cast() const;
  template <typename T>
  bool contains(T&& item) const;

  bool is_none() const { return self().ptr() == kernel_wheels::python_none(); }
  bool is(handle other) const;
  bool equal(handle other) const;
  bool not_equal(handle other) const;
  handle get_type() const;
  ssize_t ref_count() const;

  bool operator<(handle other) const;
  bool operator<=(handle other) const;
  bool operator>(handle other) const;
  bool operator>=(handle other) const;
  object operator-() const;
  object operator~() const;
  // As templates, these win over arithmetic on what a py::int_ converts to.
#define KW_BINARY_OPERATOR(symbol) \
  template <typename Other>        \
  object operator symbol(const object_api<Other>& other) const;
  KW_BINARY_OPERATOR(+)
  KW_BINARY_OPERATOR(-)
  KW_BINARY_OPERATOR(*)
  KW_BINARY_OPERATOR(/)
  KW_BINARY_OPERATOR(|)
  KW_BINARY_OPERATOR(&)
  KW_BINARY_OPERATOR(^)
#undef KW_BINARY_OPERATOR

  const Self& self() const { return static_cast<const Self&>(*this); }
};

}  // namespace detail

class handle : public detail::object_api<handle> {
 public:
  handle() = default;
  template <typename T,
            std::enable_if_t<std::is_same_v<T, PyObject*> || std::is_null_pointer_v<T>, int> = 0>
  handle(T pointer) : m_ptr(pointer) {}

  PyObject* ptr() const { return m_ptr; }
  PyObject*& ptr() { return m_ptr; }
  explicit operator bool() const { return m_ptr != nullptr; }
  const handle& inc_ref() const {
    if (m_ptr) kernel_wheels::add_reference(m_ptr);
    return *this;
  }
  const handle& dec_ref() const {
    if (m_ptr) kernel_wheels::drop_reference(m_ptr);
    return *this;
  }
  static bool check_(handle value) { return value.m_ptr != nullptr; }

 protected:
  PyObject* m_ptr = nullptr;
};

class object : public handle {
 public:
  struct borrowed_t {};
  struct stolen_t {};

  object() = default;
  object(handle value, borrowed_t) : handle(value) { inc_ref(); }
  object(handle value, stolen_t) : handle(value) {}
  object(const object& other) : handle(other) { inc_ref(); }
  object(object&& other) noexcept : handle(other.release()) {}
  ~object() { dec_ref(); }
  object& operator=(object other) noexcept {
    const handle before = m_ptr;
    m_ptr = other.m_ptr;
    other.m_ptr = before.ptr();
    return *this;
  }

  handle release() {
    const handle owned = m_ptr;
    m_ptr = nullptr;
    return owned;
  }
};

template <typename T>
T reinterpret_borrow(handle value) {
  return {value, object::borrowed_t{}};
}

template <typename T>
T reinterpret_steal(handle value) {
  return {value, object::stolen_t{}};
}

namespace detail {

// Takes the result of a function of Python's C API, and throws if it raised.
object checked(PyObject* owned);
int checked(int status);

template <typename T>
object to_object(T&& value);

// An attribute or an item. It is read on first use.
class accessor : public object_api<accessor> {
 public:
  enum kind { attribute, item, tuple_item };

  accessor(handle owner, const char* name) : owner_(owner), name_(name) {}
  accessor(handle owner, object key, kind of) : owner_(owner), key_(std::move(key)), kind_(of) {}
  accessor(const accessor&) = default;

  void operator=(const accessor& value) && { set(value); }
  template <typename T>
  void operator=(T&& value) && {
    set(to_object(std::forward<T>(value)));
  }
  // As in Python, assigning to a variable does not change where its value came from.
  void operator=(const accessor& value) & { value_ = value; }
  template <typename T>
  void operator=(T&& value) & {
    value_ = to_object(std::forward<T>(value));
  }

  operator object() const { return get(); }
  PyObject* ptr() const { return get().ptr(); }

 protected:
  const object& get() const;
  void set(const object& value) const;

  handle owner_;
  const char* name_ = nullptr;
  object key_;
  kind kind_ = attribute;
  mutable object value_;
};

// `*sequence` and `**mapping` in a call.
struct unpacked_keywords {
  handle mapping;
};
struct unpacked {
  unpacked_keywords operator*() const { return {items}; }
  handle items;
};

object apply_operator(const char* name, handle left, handle right);

extern template class object_api<handle>;
extern template class object_api<accessor>;

#define KW_BINARY_OPERATOR(symbol, name)                                           \
  template <typename Self>                                                         \
  template <typename Other>                                                        \
  object object_api<Self>::operator symbol(const object_api<Other>& other) const { \
    return apply_operator(name, self().ptr(), other.self().ptr());                 \
  }
KW_BINARY_OPERATOR(+, "add")
KW_BINARY_OPERATOR(-, "sub")
KW_BINARY_OPERATOR(*, "mul")
KW_BINARY_OPERATOR(/, "truediv")
KW_BINARY_OPERATOR(|, "or_")
KW_BINARY_OPERATOR(&, "and_")
KW_BINARY_OPERATOR(^, "xor")
#undef KW_BINARY_OPERATOR

template <typename Self>
template <typename Key>
accessor object_api<Self>::operator[](Key&& key) const {
  return {self().ptr(), to_object(std::forward<Key>(key)), accessor::item};
}

template <typename Self>
template <typename T>
bool object_api<Self>::contains(T&& item) const {
  return checked(PySequence_Contains(self().ptr(), to_object(std::forward<T>(item)).ptr()));
}

}  // namespace detail

bool hasattr(handle owner, const char* name);
bool hasattr(handle owner, handle name);
object getattr(handle owner, const char* name);
object getattr(handle owner, handle name);
object getattr(handle owner, const char* name, handle otherwise);
object getattr(handle owner, handle name, handle otherwise);
void setattr(handle owner, const char* name, handle value);
void setattr(handle owner, handle name, handle value);
void delattr(handle owner, const char* name);
bool isinstance(handle value, handle type);
size_t len(handle value);
ssize_t hash(handle value);
std::ostream& operator<<(std::ostream& out, const handle& value);

KW_END
