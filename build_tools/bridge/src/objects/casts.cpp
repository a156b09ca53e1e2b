// Converts numbers, text, torch's values and the items of containers.
#include "../python/convert.h"
#include "../python/slots.h"
#include "internal.h"

KW_BEGIN(pybind11)
namespace detail {

using kernel_wheels::ValueType;

std::string name_of(const std::type_info& type) {
  char* demangled = abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr);
  std::string name = demangled ? demangled : type.name();
  std::free(demangled);
  for (const char* argument : {", std::allocator<", ", std::char_traits<", ", std::less<"}) {
    for (size_t start; (start = name.find(argument)) != name.npos;) {
      size_t end = start + std::strlen(argument);
      for (int depth = 1; depth; ++end) depth += (name[end] == '<') - (name[end] == '>');
      name.erase(start, end - start + (name[end] == ' '));
    }
  }
  const std::string_view long_form = "__cxx11::basic_string<char>";
  for (size_t start; (start = name.find(long_form)) != name.npos;) {
    name.replace(start, long_form.size(), "string");
  }
  return name;
}

void fail_to_cast(handle source, const std::type_info& wanted) {
  throw cast_error(kernel_wheels::str("cannot convert a Python ",
                                      str(source.get_type().attr("__name__")), " to ",
                                      name_of(wanted)));
}

bool load_slot(handle source, const ValueType& type, bool implicit, StableIValue& slot) {
  if (!source) throw cast_error("a null py::object was converted");
  // Without torch's hooks, only a built-in number of a matching kind can be converted.
  if (stand_in_maker &&
      !(type.kind <= ValueType::Float && kernel_wheels::is_builtin_number(source.ptr()))) {
    return false;
  }
  if (stand_in_maker && type.kind == ValueType::Bool) implicit = true;
  return rethrowing([&] {
    const kernel_wheels::Ref value = kernel_wheels::convert(source.ptr(), type, implicit);
    if (value) slot = kernel_wheels::to_slot(value, type);
    return value != nullptr;
  });
}

handle cast_slot(StableIValue slot, const ValueType& type) {
  return rethrowing([&] { return from_ref(kernel_wheels::from_slot(slot, type)).release(); });
}

void check_loaded(const kernel_wheels::Unboxing& call) {
  if (!call.problem.empty()) throw type_error("an argument " + call.problem);
  kernel_wheels::check_device(call.device);
}

handle stand_in_for(const ValueType& type) {
  if (!stand_in_maker || type.kind <= ValueType::String) return {};
  return stand_in_maker("a " + type.schema()).release();
}

bool load_text(handle source, std::string_view& text) {
  if (!str::check_(source) && !bytes::check_(source) && !bytearray::check_(source)) return false;
  try {
    text = view_of(source);
    return true;
  } catch (const error_already_set&) {  // it has a lone surrogate
    return false;
  }
}

bool type_caster<char>::load(handle source, bool implicit) {
  if ((is_none_ = source.is_none())) return implicit;
  std::string_view text;
  if (!load_text(source, text)) return false;
  text_ = text;
  return true;
}

char& type_caster<char>::character() {
  const auto byte = [&](size_t position) { return static_cast<unsigned char>(text_[position]); };
  if (text_.size() == 2 && (byte(0) & 0xfe) == 0xc2) {  // the upper half of Latin-1, in UTF-8
    text_.assign(1, static_cast<char>(byte(0) << 6 | (byte(1) & 0x3f)));
  }
  if (text_.size() != 1) throw value_error("a char needs a string of one Latin-1 character");
  return text_[0];
}

handle type_caster<char>::cast(const char* text, policy, handle) {
  return text ? str(text).release() : none().release();
}

handle type_caster<char>::cast(char latin1, policy, handle) {
  return builtin_named("chr")(int_(static_cast<unsigned char>(latin1))).release();
}

bool type_caster<void>::load(handle source, bool) {
  if (capsule::check_(source)) {
    value_ = reinterpret_borrow<capsule>(source).get_pointer();
  } else if (const instance* bound = as_instance(source)) {
    value_ = bound->value;
  } else {
    return source.is_none();
  }
  return true;
}

handle type_caster<void>::cast(const void* value, policy, handle) {
  return value ? capsule(value).release() : none().release();
}

bool load_complex(handle source, bool implicit, double& real, double& imaginary) {
  const handle complex = builtin_named("complex");
  if (str::check_(source) || !(implicit || isinstance(source, complex))) return false;
  const object number = from_ref(kernel_wheels::Ref::or_empty(
      PyObject_CallFunctionObjArgs(complex.ptr(), source.ptr(), nullptr)));
  if (!number) return false;
  real = float_(number.attr("real"));
  imaginary = float_(number.attr("imag"));
  return true;
}

handle cast_complex(double real, double imaginary) {
  return builtin_named("complex")(float_(real), float_(imaginary)).release();
}

namespace {

object items_for(handle source, ValueType::Kind kind, bool implicit) {
  const object items = rethrowing([&] {
    return from_ref(kernel_wheels::as_sequence(source.ptr(), {kind}, implicit && !stand_in_maker));
  });
  return items ? tuple(items) : object();
}

}  // namespace

object items_for_list(handle source, bool implicit) {
  return items_for(source, ValueType::Vector, implicit);
}

object items_for_tuple(handle source) { return items_for(source, ValueType::Tuple, false); }

object items_for_set(handle source, bool implicit) {
  const bool matches = set::check_(source) || frozenset::check_(source) ||
                       (implicit && isinstance(source, dict().attr("keys")().get_type()));
  return matches ? tuple(borrow(source)) : object();
}

object items_for_map(handle source, bool implicit) {
  const bool matches =
      dict::check_(source) || (implicit && hasattr(source.get_type(), "__getitem__") &&
                               function::check_(getattr(source, "items", none())));
  return matches ? tuple(source.attr("items")()) : object();
}

}  // namespace detail
KW_END
