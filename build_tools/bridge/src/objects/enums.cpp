// What a py::enum_ has beyond its constructor and `__int__`.
#include "internal.h"

KW_BEGIN(pybind11)
namespace detail {
namespace {

dict members_of(handle type) { return type.attr("__entries"); }

int_ number_of(handle member) { return borrow(member); }

str member_name(handle self) {
  for (const auto& [name, member] : members_of(self.get_type())) {
    if (number_of(member).equal(number_of(self))) return str(name);
  }
  return "???";
}

// An `enum class` works only with its own kind. A plain enum also works with a number.
void add_enum_operator(handle type, const char* name, const char* operation, bool is_like_int) {
  define(type, name, true, [=](handle self, handle other) {
    if (!is_like_int && !other.get_type().is(self.get_type())) {
      throw type_error("expected a member of the same enum");
    }
    return apply_operator(operation, number_of(self), number_of(other));
  });
}

}  // namespace

void add_enum_methods(handle type, bool is_arithmetic, bool is_like_int) {
  type.attr("__entries") = dict();
  const auto add_getter = [&](const char* name, object (*get)(handle), bool is_static) {
    add_property(type, name, cpp_function(get), none(), is_static);
  };
  const auto add_method = [&](const char* name, object (*method)(handle)) {
    define(type, name, true, method);
  };
  const auto number = [](handle self) -> object { return number_of(self); };
  add_getter("name", [](handle self) -> object { return member_name(self); }, false);
  add_getter("value", number, false);
  add_getter("__members__", [](handle own) { return members_of(own).attr("copy")(); }, true);
  add_method("__index__", [](handle self) { return self.attr("__int__")(); });
  add_method("__str__", [](handle self) -> object {
    return str("{}.{}").format(self.get_type().attr("__name__"), member_name(self));
  });
  add_method("__repr__", [](handle self) -> object {
    return str("<{}: {}>").format(str(self), number_of(self));
  });
  add_method("__reduce__", [](handle self) -> object {
    return make_tuple(self.get_type(), make_tuple(number_of(self)));
  });
  add_method("__hash__", number);
  define(type, "__eq__", true, [=](handle self, handle other) -> object {
    if (other.get_type().is(self.get_type())) return bool_(number_of(self).equal(number_of(other)));
    return bool_(is_like_int && !other.is_none() && number_of(self).equal(other));
  });
  if (!is_arithmetic) return;
  for (const char* operation : {"lt", "le", "gt", "ge"}) {
    add_enum_operator(type, kernel_wheels::str("__", operation, "__").c_str(), operation,
                      is_like_int);
  }
  if (!is_like_int) return;
  for (const char* name : {"__and__", "__rand__"}) add_enum_operator(type, name, "and_", true);
  for (const char* name : {"__or__", "__ror__"}) add_enum_operator(type, name, "or_", true);
  for (const char* name : {"__xor__", "__rxor__"}) add_enum_operator(type, name, "xor", true);
  add_method("__invert__", [](handle self) { return ~number_of(self); });
}

void add_enum_member(handle type, const char* name, handle value) {
  if (members_of(type).contains(name)) {
    throw value_error(kernel_wheels::str(str(type), " already has the member ", name));
  }
  members_of(type)[name] = value;
  setattr(type, name, value);
}

void export_enum_members(handle type, handle scope) {
  for (const auto& [name, member] : members_of(type)) setattr(scope, name, member);
}

}  // namespace detail
KW_END
