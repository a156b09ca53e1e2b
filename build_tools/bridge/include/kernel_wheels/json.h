// Writes a module's attributes and an operator's defaults as JSON, which needs no Python object.
#pragma once

#include <kernel_wheels/objects/builtins.h>
#include <kernel_wheels/operator.h>

namespace kernel_wheels {

// Whether Python reads the JSON of a T as the value that pybind would give it.
template <typename T>
inline constexpr bool is_json =
    std::is_same_v<T, pybind11::none> || std::is_same_v<T, std::nullopt_t> ||
    std::is_null_pointer_v<T> || std::is_same_v<T, char> ||
    (std::is_arithmetic_v<T> && !is_character<T>) || std::is_same_v<T, const char*> ||
    std::is_same_v<T, char*> || std::is_same_v<T, std::string> ||
    std::is_same_v<T, std::string_view>;
template <typename T>
inline constexpr bool is_json<std::optional<T>> = is_json<T>;
template <typename T>
inline constexpr bool is_json<std::vector<T>> = is_json<T>;

// An operator converts its defaults, so a list can stand for a tuple. The loader reads the dtype.
template <typename T>
inline constexpr bool is_json_default = is_json<T> || std::is_same_v<T, c10::ScalarType>;
template <typename... T>
inline constexpr bool is_json_default<std::tuple<T...>> = (is_json<T> && ...);
template <typename A, typename B>
inline constexpr bool is_json_default<std::pair<A, B>> = is_json<A> && is_json<B>;
template <typename T, size_t N>
inline constexpr bool is_json_default<std::array<T, N>> = is_json<T>;

std::string json_string(std::string_view text);
std::string json_character(char latin1);
std::string json_number(double value);

template <typename T>
std::string to_json(const std::vector<T>& values);
template <typename T>
std::string to_json(const std::optional<T>& value);

template <typename T>
std::string to_json(const T& value) {
  if constexpr (std::is_same_v<T, pybind11::none> || std::is_same_v<T, std::nullopt_t> ||
                std::is_null_pointer_v<T>) {
    return "null";
  } else if constexpr (std::is_same_v<T, bool>) {
    return value ? "true" : "false";
  } else if constexpr (std::is_same_v<T, char>) {
    return json_character(value);
  } else if constexpr (std::is_integral_v<T> && !is_character<T>) {
    return std::to_string(value);
  } else if constexpr (std::is_floating_point_v<T>) {
    return json_number(value);
  } else if constexpr (std::is_same_v<T, const char*> || std::is_same_v<T, char*>) {
    return value ? json_string(value) : "null";
  } else if constexpr (std::is_convertible_v<const T&, std::string_view>) {
    return json_string(value);
  } else if constexpr (std::is_same_v<T, c10::ScalarType>) {
    return R"({"dtype":)" + std::to_string(static_cast<int>(value)) + "}";
  } else {
    std::string json = "[";
    const auto add = [&](const auto& item) {
      json += (json.size() > 1 ? "," : "") + to_json(item);
    };
    std::apply([&](const auto&... items) { (add(items), ...); }, value);
    return json + "]";
  }
}

template <typename T>
std::string to_json(const std::optional<T>& value) {
  return value ? to_json(*value) : "null";
}

template <typename T>
std::string to_json(const std::vector<T>& values) {
  std::string json = "[";
  for (const T& value : values) json += (json.size() > 1 ? "," : "") + to_json(value);
  return json + "]";
}

}  // namespace kernel_wheels
