// Boxes C++ values into the 64-bit stack slots of torch's stable dispatcher, and unboxes them.
#pragma once

#ifdef KERNEL_WHEELS_LIBTORCH
#include <ATen/core/Generator.h>
#include <ATen/core/List.h>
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

// The state of unboxing one call's arguments. A bad value is recorded here and raised later: each
// slot owns its handle, so throwing before all slots are unboxed would leak the rest.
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

// A schema's int is signed. In a call from Python, an unsigned value of 2**63 or more is passed as
// the negative int with the same bits. From any other caller, a negative int is out of range.
bool unsigned_values_wrap();

// Each Box<T> has `Storage` (a type that owns an unboxed T), `type`, `unbox` and `box`.
template <typename T, typename = void>
struct Box {};

template <typename T>
using BoxOf = Box<std::remove_cv_t<std::remove_reference_t<T>>>;

template <>
struct Box<bool> {
  using Storage = bool;
  static constexpr ValueType type{ValueType::Bool};
  static bool unbox(StableIValue slot, Unboxing&) { return static_cast<uint8_t>(slot) != 0; }
  static StableIValue box(bool value) { return value; }
};

template <typename T>
inline constexpr bool is_character = std::is_same_v<T, char> || std::is_same_v<T, wchar_t> ||
                                     std::is_same_v<T, char16_t> || std::is_same_v<T, char32_t>;

template <typename T>
struct Box<T, std::enable_if_t<std::is_integral_v<T> && !std::is_same_v<T, bool>>> {
  static_assert(!is_character<T>, "the bridge cannot pass a character type; use std::string");
  static_assert(sizeof(T) <= 8, "the bridge cannot pass an integer of more than 64 bits");
  using Storage = T;
  static constexpr ValueType type{std::is_signed_v<T> ? ValueType::Signed : ValueType::Unsigned,
                                  sizeof(T)};
  static T unbox(StableIValue slot, Unboxing& call) {
    const auto value = static_cast<int64_t>(slot);
    const auto narrowed = static_cast<T>(value);
    if (static_cast<int64_t>(narrowed) != value || !fits_slot(narrowed)) {
      call.reject(str("is ", value, ", outside its C++ type's range of ",
                      +std::numeric_limits<T>::min(), " to ", +std::numeric_limits<T>::max()));
    }
    return narrowed;
  }
  static StableIValue box(T value) {
    if (!fits_slot(value)) {
      fail("the result ", +value, " does not fit in an operator's int, which is int64_t");
    }
    return static_cast<StableIValue>(static_cast<int64_t>(value));
  }
  static bool fits_slot(T value) {
    return std::is_signed_v<T> || static_cast<int64_t>(value) >= 0 || unsigned_values_wrap();
  }
};

template <typename T>
struct Box<T, std::enable_if_t<std::is_floating_point_v<T>>> {
  using Storage = T;
  static constexpr ValueType type{ValueType::Float};
  static T unbox(StableIValue slot, Unboxing&) {
    double value;
    std::memcpy(&value, &slot, sizeof value);
    return static_cast<T>(value);
  }
  static StableIValue box(double value) {
    StableIValue slot;
    std::memcpy(&slot, &value, sizeof slot);
    return slot;
  }
};

// The shim's codes equal the enum values. `check_enum_codes` verifies this at import.
template <typename Enum>
struct EnumBox {
  using Storage = Enum;
  static Enum unbox(StableIValue slot, Unboxing&) {
    return static_cast<Enum>(static_cast<int32_t>(slot));
  }
  static StableIValue box(Enum value) { return static_cast<StableIValue>(value); }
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
  using Storage = c10::Device;
  static constexpr ValueType type{ValueType::Device};
  static Storage unbox(StableIValue slot, Unboxing&);
  static StableIValue box(c10::Device device);
};

template <>
struct Box<at::Tensor> {
  using Storage = at::Tensor;
  static constexpr ValueType type{ValueType::Tensor};
  static Storage unbox(StableIValue slot, Unboxing& call);
  static StableIValue box(const at::Tensor& tensor);
};

template <>
struct Box<c10::SymInt> : Box<int64_t> {
  using Storage = c10::SymInt;
  static StableIValue box(const c10::SymInt& number) { return number.expect_int(); }
};

// torch's dispatcher can pass only an absent generator, so a call with one is always direct.
template <>
struct Box<at::Generator> {
  using Storage = at::Generator;
  static constexpr ValueType type{ValueType::Generator};
  static Storage unbox(StableIValue slot, Unboxing&);
  static StableIValue box(const at::Generator& generator);
};

template <>
struct Box<std::string> {
  using Storage = std::string;
  static constexpr ValueType type{ValueType::String};
  static Storage unbox(StableIValue slot, Unboxing&);
  static StableIValue box(std::string_view text);
};
template <>
struct Box<std::string_view> : Box<std::string> {};

template <typename T>
struct Box<std::optional<T>> {
  using Storage =
      std::optional<std::conditional_t<std::is_const_v<T>, const typename BoxOf<T>::Storage,
                                       typename BoxOf<T>::Storage>>;
  static constexpr ValueType type{ValueType::Optional, 0, &BoxOf<T>::type};
  static Storage unbox(StableIValue slot, Unboxing& call) {
    if (slot == 0) return std::nullopt;
    const std::unique_ptr<StableIValue> inner(reinterpret_cast<StableIValue*>(slot));
    return Storage(BoxOf<T>::unbox(*inner, call));
  }
  static StableIValue box(const std::optional<T>& value) {
    return value ? reinterpret_cast<StableIValue>(new StableIValue(BoxOf<T>::box(*value))) : 0;
  }
};

std::vector<StableIValue> unbox_list(StableIValue slot);
StableIValue box_list(const std::vector<StableIValue>& items);

template <typename T>
struct Box<std::vector<T>> {
  using Storage = std::vector<typename BoxOf<T>::Storage>;
  static constexpr ValueType type{ValueType::Vector, 0, &BoxOf<T>::type};
  static Storage unbox(StableIValue slot, Unboxing& call) {
    const std::vector<StableIValue> items = unbox_list(slot);
    Storage values;
    values.reserve(items.size());
    for (StableIValue item : items) values.push_back(BoxOf<T>::unbox(item, call));
    return values;
  }
  template <typename Range>
  static StableIValue box(const Range& values) {
    std::vector<StableIValue> items;
    items.reserve(values.size());
    for (const auto& value : values) items.push_back(BoxOf<T>::box(value));
    return box_list(items);
  }
};
template <typename T>
struct Box<c10::ArrayRef<T>> : Box<std::vector<T>> {};
template <>
struct Box<c10::IntArrayRef> : Box<std::vector<int64_t>> {
  static constexpr ValueType type{ValueType::IntArrayRef, 0, &Box<int64_t>::type};
};

template <typename T>
struct Box<c10::OptionalArrayRef<T>> : Box<std::optional<c10::ArrayRef<T>>> {
  static StableIValue box(const c10::OptionalArrayRef<T>& values) {
    return Box<std::optional<c10::ArrayRef<T>>>::box(
        values.has_value() ? std::optional<c10::ArrayRef<T>>(*values) : std::nullopt);
  }
};
template <typename T>
struct Box<c10::List<T>> : Box<std::vector<T>> {
  using Storage = c10::List<T>;
  static Storage unbox(StableIValue slot, Unboxing& call) {
    Storage items;
    for (auto&& item : Box<std::vector<T>>::unbox(slot, call)) items.push_back(T(item));
    return items;
  }
  static StableIValue box(const Storage& items) { return Box<std::vector<T>>::box(items.vec()); }
};

// A schema has no tuple arguments, so a tuple is passed as a list and its length is checked.
template <typename Tuple, typename T, ValueType::Kind Kind = ValueType::Tuple>
struct FixedListBox {
  using Storage = Tuple;
  static constexpr ValueType type{Kind, std::tuple_size_v<Tuple>, &BoxOf<T>::type};
  static Storage unbox(StableIValue slot, Unboxing& call) {
    constexpr size_t length = std::tuple_size_v<Tuple>;
    std::vector<T> values = Box<std::vector<T>>::unbox(slot, call);
    if (values.size() != length) call.reject(str("has ", values.size(), " items, not ", length));
    values.resize(length);
    return from(values, std::make_index_sequence<length>());
  }
  template <size_t... I>
  static Storage from(const std::vector<T>& values, std::index_sequence<I...>) {
    return Storage{values[I]...};
  }
};

template <typename T, size_t N>
struct Box<std::array<T, N>> : FixedListBox<std::array<T, N>, T, ValueType::Array> {
  static StableIValue box(const std::array<T, N>& values) {
    return Box<std::vector<T>>::box(values);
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
