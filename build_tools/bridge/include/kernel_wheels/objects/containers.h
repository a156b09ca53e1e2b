// Converts the standard library's containers, by copying them.
#pragma once

#include <kernel_wheels/objects/cast.h>

#include <array>
#include <complex>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <set>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <variant>
#include <vector>

KW_BEGIN(pybind11)
namespace detail {

// A tuple of the items that pybind11 would read from the object, or null if it does not match.
object items_for_list(handle source, bool implicit);
object items_for_tuple(handle source);
object items_for_set(handle source, bool implicit);
object items_for_map(handle source, bool implicit);

// Converts an item of a container, and moves it if the container is a temporary.
template <typename Container, typename Item>
object item_to_python(Item&& item, policy how, handle parent) {
  if constexpr (std::is_lvalue_reference_v<Container>) {
    return to_python(item, how, parent);
  } else {
    return to_python(std::move(item), how, parent);
  }
}

// A base for containers that are filled one item at a time.
template <typename Container, typename Item>
class items_caster : public value_caster<Container> {
 protected:
  template <typename Add>
  bool load_items(object items, bool implicit, Add add) {
    if (!items) return false;
    items_ = std::move(items);
    for (ssize_t i = 0; i < PyTuple_Size(items_.ptr()); ++i) {
      make_caster<Item> item;
      if (!load_as<Item>(item, PyTuple_GetItem(items_.ptr(), i), implicit)) return false;
      add(cast_op<Item>(item));
    }
    return true;
  }
  bool load_items(object items, bool implicit) {
    Container& values = this->value_.emplace();
    return load_items(std::move(items), implicit, [&](auto&& item) {
      values.insert(values.end(), std::forward<decltype(item)>(item));
    });
  }

 private:
  object items_;  // a string_view or a pointer refers to one of them
};

template <typename Container, typename Item>
class list_caster : public items_caster<Container, Item> {
 public:
  bool load(handle source, bool implicit) {
    return this->load_items(items_for_list(source, implicit), implicit);
  }
  template <typename Values>
  static handle cast(Values&& values, policy how, handle parent) {
    list result;
    for (auto&& item : values) {
      if constexpr (std::is_same_v<Item, bool>) {  // std::vector<bool> gives a proxy
        result.append(static_cast<bool>(item));
      } else {
        result.append(item_to_python<Values>(item, how, parent));
      }
    }
    return result.release();
  }
};

template <typename T, typename A>
class type_caster<std::vector<T, A>> : public list_caster<std::vector<T, A>, T> {};
template <typename T, typename A>
class type_caster<std::deque<T, A>> : public list_caster<std::deque<T, A>, T> {};
template <typename T, typename A>
class type_caster<std::list<T, A>> : public list_caster<std::list<T, A>, T> {};

template <typename T, size_t N>
class type_caster<std::array<T, N>> : public list_caster<std::array<T, N>, T> {
 public:
  bool load(handle source, bool implicit) {
    object items = items_for_list(source, implicit);
    if (!items || len(items) != N) return false;
    auto next = this->value_.emplace().begin();
    return this->load_items(std::move(items), implicit,
                            [&](auto&& item) { *next++ = std::forward<decltype(item)>(item); });
  }
};

template <typename T>
class type_caster<c10::ArrayRef<T>> : public value_caster<c10::ArrayRef<T>> {
  static constexpr bool kIsSizes = std::is_same_v<T, int64_t>;  // torch has its own rules for them

 public:
  bool load(handle source, bool implicit) {
    if (kIsSizes && !tuple::check_(source) && !list::check_(source)) return false;
    return items_.load(source, implicit) && this->keep(*items_.get());
  }
  static handle cast(c10::ArrayRef<T> values, policy how, handle parent) {
    object items = checked(make_caster<std::vector<T>>::cast(values, how, parent).ptr());
    return kIsSizes ? tuple(items).release() : items.release();
  }

 private:
  make_caster<std::vector<T>> items_;
};

template <typename Container, typename Item>
class set_caster : public items_caster<Container, Item> {
 public:
  bool load(handle source, bool implicit) {
    return this->load_items(items_for_set(source, implicit), implicit);
  }
  static handle cast(const Container& values, policy how, handle parent) {
    set result;
    for (const Item& item : values) {
      if (!result.add(to_python(item, how, parent))) throw error_already_set();
    }
    return result.release();
  }
};

template <typename T, typename C, typename A>
class type_caster<std::set<T, C, A>> : public set_caster<std::set<T, C, A>, T> {};
template <typename T, typename H, typename E, typename A>
class type_caster<std::unordered_set<T, H, E, A>>
    : public set_caster<std::unordered_set<T, H, E, A>, T> {};

template <typename Container, typename Key, typename Value>
class map_caster : public items_caster<Container, std::pair<Key, Value>> {
 public:
  bool load(handle source, bool implicit) {
    return this->load_items(items_for_map(source, implicit), implicit);
  }
  template <typename Values>
  static handle cast(Values&& values, policy how, handle parent) {
    dict result;
    for (auto&& item : values) {
      result[item_to_python<Values>(item.first, how, parent)] =
          item_to_python<Values>(item.second, how, parent);
    }
    return result.release();
  }
};

template <typename K, typename V, typename C, typename A>
class type_caster<std::map<K, V, C, A>> : public map_caster<std::map<K, V, C, A>, K, V> {};
template <typename K, typename V, typename H, typename E, typename A>
class type_caster<std::unordered_map<K, V, H, E, A>>
    : public map_caster<std::unordered_map<K, V, H, E, A>, K, V> {};

// The casters of several values, such as the items of a tuple or the arguments of a call.
template <size_t Position, typename T>
struct caster_at {
  make_caster<T> caster;
};
template <typename Positions, typename... T>
struct caster_list;
template <size_t... I, typename... T>
struct caster_list<std::index_sequence<I...>, T...> : caster_at<I, T>... {
  template <typename Source, typename Implicit>
  bool load([[maybe_unused]] Source source_at, [[maybe_unused]] Implicit is_implicit) {
    return (load_as<T>(this->caster_at<I, T>::caster, source_at(I), is_implicit(I)) && ...);
  }
  template <typename F>
  decltype(auto) pass_to(F&& function) {
    return function(cast_op<T>(this->caster_at<I, T>::caster)...);
  }
};
template <typename... T>
using casters_of = caster_list<std::index_sequence_for<T...>, T...>;

template <typename Tuple, typename... T>
class tuple_caster : public value_caster<Tuple> {
 public:
  bool load(handle source, bool implicit) {
    items_ = items_for_tuple(source);
    return items_ && len(items_) == sizeof...(T) &&
           casters_.load([&](size_t i) { return PyTuple_GetItem(items_.ptr(), i); },
                         [&](size_t) { return implicit; }) &&
           casters_.pass_to([&](auto&&... items) {
             return this->keep(std::forward<decltype(items)>(items)...);
           });
  }
  template <typename Values>
  static handle cast(Values&& values, policy how, handle parent) {
    const auto convert = [&](auto&&... items) {
      return tuple_of({to_python(std::forward<decltype(items)>(items), how, parent)...});
    };
    return std::apply(convert, std::forward<Values>(values)).release();
  }

 private:
  object items_;
  casters_of<T...> casters_;
};

template <typename... T>
class type_caster<std::tuple<T...>> : public tuple_caster<std::tuple<T...>, T...> {};
template <typename A, typename B>
class type_caster<std::pair<A, B>> : public tuple_caster<std::pair<A, B>, A, B> {};

template <typename T>
class type_caster<std::optional<T>> : public value_caster<std::optional<T>> {
 public:
  bool load(handle source, bool implicit) {
    if (source.is_none()) return this->keep();
    return load_as<T>(item_, source, implicit) && this->keep(std::in_place, cast_op<T>(item_));
  }
  template <typename Value>
  static handle cast(Value&& value, policy how, handle parent) {
    return value ? item_to_python<Value>(*value, how, parent).release() : none().release();
  }

 private:
  make_caster<T> item_;
};

template <>
class type_caster<std::monostate> {
 public:
  bool load(handle source, bool) { return source.is_none(); }
  std::monostate* get() { return &value_; }
  static handle cast(std::monostate, policy, handle) { return none().release(); }

 private:
  std::monostate value_;
};

template <typename... T>
class type_caster<std::variant<T...>> : public value_caster<std::variant<T...>> {
 public:
  // An alternative that needs no conversion wins over an earlier one that does.
  bool load(handle source, bool implicit) {
    const std::index_sequence_for<T...> positions;
    return load_first(source, false, positions) ||
           (implicit && load_first(source, true, positions));
  }
  template <typename Value>
  static handle cast(Value&& value, policy how, handle parent) {
    const auto convert = [&](auto& held) { return item_to_python<Value>(held, how, parent); };
    return std::visit(convert, value).release();
  }

 private:
  template <size_t... I>
  bool load_first(handle source, bool implicit, std::index_sequence<I...>) {
    return ((load_as<T>(casters_.caster_at<I, T>::caster, source, implicit) &&
             this->keep(std::in_place_index<I>, cast_op<T>(casters_.caster_at<I, T>::caster))) ||
            ...);
  }

  casters_of<T...> casters_;
};

template <typename T>
class type_caster<std::reference_wrapper<T>> : public value_caster<std::reference_wrapper<T>> {
 public:
  bool load(handle source, bool implicit) {
    return load_as<T&>(item_, source, implicit) && this->keep(cast_op<T&>(item_));
  }
  static handle cast(std::reference_wrapper<T> value, policy how, handle parent) {
    const bool would_own = how == policy::automatic || how == policy::take_ownership;
    return to_python(&value.get(), would_own ? policy::automatic_reference : how, parent).release();
  }

 private:
  make_caster<T> item_;
};

bool load_complex(handle source, bool implicit, double& real, double& imaginary);
handle cast_complex(double real, double imaginary);

template <typename T>
class type_caster<std::complex<T>> : public value_caster<std::complex<T>> {
 public:
  bool load(handle source, bool implicit) {
    double real, imaginary;
    return load_complex(source, implicit, real, imaginary) && this->keep(real, imaginary);
  }
  static handle cast(const std::complex<T>& value, policy, handle) {
    return cast_complex(value.real(), value.imag());
  }
};

}  // namespace detail
KW_END
