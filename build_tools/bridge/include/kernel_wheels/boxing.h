// Moves C++ values on and off the stack of 64-bit slots that torch's stable dispatcher passes.
#pragma once

#ifdef KERNEL_WHEELS_LIBTORCH
#include <ATen/core/Tensor.h>
#else
#include <kernel_wheels/tensor.h>
#endif
#include <kernel_wheels/failure.h>
#include <kernel_wheels/value_type.h>

#include <array>
#include <cstring>
#include <tuple>

namespace kernel_wheels {

// What unboxing learnt about one call. A bad value is noted, not thrown: every slot owns its
// handle, so all must be taken before the call can fail without a leak.
struct Unboxing {
  size_t position = 0;
  size_t bad_position = 0;
  std::string problem;
  int device = -1;

  void reject(std::string why) {
    if (!problem.empty()) return;
    problem = std::move(why);
    bad_position = position;
  }
};

// A schema's int is signed. During a call from Python, an unsigned value of 2**63 or more travels
// as the negative int with the same bits. Any other caller's negative int is simply out of range.
bool unsigned_values_wrap();

// Each Box<T> has: `Held`, which owns an unboxed T; `type`; `take` and `give`.
template <typename T, typename = void>
struct Box {
  static_assert(never<T>, "the bridge cannot pass this type to or from an operator");
};

template <typename T>
using BoxOf = Box<std::remove_cv_t<std::remove_reference_t<T>>>;

template <>
struct Box<bool> {
  using Held = bool;
  static constexpr ValueType type{ValueType::Bool};
  static bool take(StableIValue slot, Unboxing&) { return static_cast<uint8_t>(slot) != 0; }
  static StableIValue give(bool value) { return value; }
};

template <typename T>
inline constexpr bool is_character = std::is_same_v<T, char> || std::is_same_v<T, wchar_t> ||
                                     std::is_same_v<T, char16_t> || std::is_same_v<T, char32_t>;

template <typename T>
struct Box<T, std::enable_if_t<std::is_integral_v<T> && !std::is_same_v<T, bool>>> {
  static_assert(!is_character<T>, "the bridge cannot pass a character; pybind makes it a str");
  static_assert(sizeof(T) <= 8, "the bridge cannot pass an integer of more than 64 bits");
  using Held = T;
  static constexpr ValueType type{std::is_signed_v<T> ? ValueType::Signed : ValueType::Unsigned,
                                  sizeof(T)};
  static T take(StableIValue slot, Unboxing& call) {
    const auto value = static_cast<int64_t>(slot);
    const auto narrowed = static_cast<T>(value);
    if (static_cast<int64_t>(narrowed) != value || !fits_slot(narrowed)) {
      call.reject(str("is ", value, ", outside its C++ type's range of ",
                      +std::numeric_limits<T>::min(), " to ", +std::numeric_limits<T>::max()));
    }
    return narrowed;
  }
  static StableIValue give(T value) {
    if (!fits_slot(value)) {
      fail("the result ", +value, " does not fit an operator's 64-bit signed int");
    }
    return static_cast<StableIValue>(static_cast<int64_t>(value));
  }
  static bool fits_slot(T value) {
    return std::is_signed_v<T> || static_cast<int64_t>(value) >= 0 || unsigned_values_wrap();
  }
};

template <typename T>
struct Box<T, std::enable_if_t<std::is_floating_point_v<T>>> {
  using Held = T;
  static constexpr ValueType type{ValueType::Float};
  static T take(StableIValue slot, Unboxing&) {
    double value;
    std::memcpy(&value, &slot, sizeof value);
    return static_cast<T>(value);
  }
  static StableIValue give(double value) {
    StableIValue slot;
    std::memcpy(&slot, &value, sizeof slot);
    return slot;
  }
};

// The shim's codes equal the enum values; `check_enum_codes` confirms that at load.
template <typename Enum>
struct EnumBox {
  using Held = Enum;
  static Enum take(StableIValue slot, Unboxing&) {
    return static_cast<Enum>(static_cast<int32_t>(slot));
  }
  static StableIValue give(Enum value) { return static_cast<StableIValue>(value); }
};

template <>
struct Box<c10::ScalarType> : EnumBox<c10::ScalarType> {
  static constexpr ValueType type{ValueType::Dtype};
};
template <>
struct Box<c10::Layout> : EnumBox<c10::Layout> {
  static constexpr ValueType type{ValueType::Layout};
};
template <>
struct Box<c10::MemoryFormat> : EnumBox<c10::MemoryFormat> {
  static constexpr ValueType type{ValueType::MemoryFormat};
};

template <>
struct Box<c10::Device> {
  using Held = c10::Device;
  static constexpr ValueType type{ValueType::Device};
  static Held take(StableIValue slot, Unboxing&);
  static StableIValue give(c10::Device device);
};

template <>
struct Box<at::Tensor> {
  using Held = at::Tensor;
  static constexpr ValueType type{ValueType::Tensor};
  static Held take(StableIValue slot, Unboxing& call);
  static StableIValue give(const at::Tensor& tensor);
};

template <>
struct Box<std::string> {
  using Held = std::string;
  static constexpr ValueType type{ValueType::String};
  static Held take(StableIValue slot, Unboxing&);
  static StableIValue give(std::string_view text);
};
template <>
struct Box<std::string_view> : Box<std::string> {};

template <typename T>
struct Box<std::optional<T>> {
  using Held = std::optional<
      std::conditional_t<std::is_const_v<T>, const typename BoxOf<T>::Held, typename BoxOf<T>::Held>>;
  static constexpr ValueType type{ValueType::Optional, 0, &BoxOf<T>::type};
  static Held take(StableIValue slot, Unboxing& call) {
    if (slot == 0) return std::nullopt;
    const std::unique_ptr<StableIValue> inner(reinterpret_cast<StableIValue*>(slot));
    return Held(BoxOf<T>::take(*inner, call));
  }
  static StableIValue give(const std::optional<T>& value) {
    return value ? reinterpret_cast<StableIValue>(new StableIValue(BoxOf<T>::give(*value))) : 0;
  }
};

std::vector<StableIValue> take_list(StableIValue slot);
StableIValue give_list(const std::vector<StableIValue>& items);

template <typename T>
struct Box<std::vector<T>> {
  using Held = std::vector<typename BoxOf<T>::Held>;
  static constexpr ValueType type{ValueType::Vector, 0, &BoxOf<T>::type};
  static Held take(StableIValue slot, Unboxing& call) {
    Held values;
    for (StableIValue item : take_list(slot)) values.push_back(BoxOf<T>::take(item, call));
    return values;
  }
  template <typename Range>
  static StableIValue give(const Range& values) {
    std::vector<StableIValue> items;
    items.reserve(values.size());
    for (const auto& value : values) items.push_back(BoxOf<T>::give(value));
    return give_list(items);
  }
};
template <typename T>
struct Box<c10::ArrayRef<T>> : Box<std::vector<T>> {};
template <>
struct Box<c10::IntArrayRef> : Box<std::vector<int64_t>> {
  static constexpr ValueType type{ValueType::IntArrayRef, 0, &Box<int64_t>::type};
};

// A schema has no tuple arguments, so they travel as a list whose length is checked.
template <typename Tuple, typename T, ValueType::Kind Kind = ValueType::Tuple>
struct FixedListBox {
  using Held = Tuple;
  static constexpr ValueType type{Kind, std::tuple_size_v<Tuple>, &BoxOf<T>::type};
  static Held take(StableIValue slot, Unboxing& call) {
    constexpr size_t length = std::tuple_size_v<Tuple>;
    std::vector<T> values = Box<std::vector<T>>::take(slot, call);
    if (values.size() != length) call.reject(str("has ", values.size(), " items, not ", length));
    values.resize(length);
    return from(values, std::make_index_sequence<length>());
  }
  template <size_t... I>
  static Held from(const std::vector<T>& values, std::index_sequence<I...>) {
    return Held{values[I]...};
  }
};

template <typename T, size_t N>
struct Box<std::array<T, N>> : FixedListBox<std::array<T, N>, T, ValueType::Array> {
  static StableIValue give(const std::array<T, N>& values) {
    return Box<std::vector<T>>::give(values);
  }
};
template <typename T, typename... Others>
struct Box<std::tuple<T, Others...>> : FixedListBox<std::tuple<T, Others...>, T> {
  static_assert((std::is_same_v<T, Others> && ...),
                "the bridge cannot pass a tuple of mixed types, except as the whole result");
};
template <typename A, typename B>
struct Box<std::pair<A, B>> : FixedListBox<std::pair<A, B>, A> {
  static_assert(std::is_same_v<A, B>,
                "the bridge cannot pass a pair of mixed types, except as the whole result");
};

}  // namespace kernel_wheels
