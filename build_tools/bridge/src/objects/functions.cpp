// Functions and methods that are not operators. They pick an overload by pybind11's rules.
#include "internal.h"

KW_BEGIN(pybind11)
namespace detail {
namespace {

constexpr const char* kOverloads = "kernel_wheels.overloads";
PyObject* overloads_key = nullptr;

template <typename T>
bool has_type(const overload::parameter& parameter) {
  return parameter.type && *parameter.type == typeid(T);
}

bool is_constructor(const overload& candidate) {
  return !candidate.parameters.empty() && has_type<uninitialized>(candidate.parameters[0]);
}

// Fills `given` with one object for each C++ parameter. Returns false if they do not match.
// `collected` keeps *args and **kwargs alive.
bool match_arguments(const overload& candidate, handle arguments, handle keywords, handle* given,
                     std::pair<object, object>& collected) {
  const size_t count = PyTuple_Size(arguments.ptr());
  const std::vector<overload::parameter>& parameters = candidate.parameters;
  const bool has_kwargs = !parameters.empty() && has_type<kwargs>(parameters.back());
  auto& [other_arguments, other_keywords] = collected;
  if (has_kwargs) other_keywords = keywords ? checked(PyDict_Copy(keywords.ptr())) : dict();
  ssize_t unused = keywords ? PyDict_Size(keywords.ptr()) : 0;
  for (size_t i = 0; i < parameters.size(); ++i) {
    const overload::parameter& parameter = parameters[i];
    if (has_kwargs && i + 1 == parameters.size()) {
      given[i] = other_keywords;
    } else if (i == candidate.positional && has_type<args>(parameter)) {
      given[i] = other_arguments = checked(PyTuple_GetSlice(arguments.ptr(), i, count));
    } else {
      const bool may_be_named = keywords && parameter.name && i >= candidate.positional_only;
      given[i] = may_be_named ? PyDict_GetItem(keywords.ptr(), parameter.name.ptr()) : nullptr;
      if (i < count && i < candidate.positional) {
        if (given[i]) return false;
        given[i] = PyTuple_GetItem(arguments.ptr(), i);
      } else if (given[i]) {
        --unused;
        if (has_kwargs) checked(PyDict_DelItem(other_keywords.ptr(), parameter.name.ptr()));
      } else if (!(given[i] = parameter.default_value)) {
        return false;
      }
      if (!parameter.accepts_none && given[i].is_none()) return false;
    }
  }
  return (count <= candidate.positional || other_arguments) && (unused == 0 || has_kwargs);
}

std::string signature_of(const std::string& name, const overload& described) {
  const auto type_name = [](const std::type_info& type) -> std::string {
    const handle bound = class_of(type);
    return bound ? std::string(str(bound.attr("__qualname__"))) : name_of(type);
  };
  std::string text = name + "(";
  for (size_t i = 0; i < described.parameters.size(); ++i) {
    const overload::parameter& parameter = described.parameters[i];
    text += i ? ", " : "";
    if (i == 0 && described.is_method) {
      text += "self";
    } else if (has_type<args>(parameter) || has_type<kwargs>(parameter)) {
      text += has_type<args>(parameter) ? "*args" : "**kwargs";
    } else {
      text += i == described.positional ? "*, " : "";
      text += parameter.name ? std::string(view_of(parameter.name)) : "arg" + std::to_string(i);
      text += ": " + (described.op ? described.op->arguments[i].type->schema()
                                   : type_name(*parameter.type));
      text += parameter.default_value ? " = ..." : "";
    }
  }
  const bool has_result = described.result && *described.result != typeid(void);
  return text + ")" +
         (has_result && !is_constructor(described) ? " -> " + type_name(*described.result) : "");
}

[[noreturn]] void reject(const overload_set& function, handle arguments, handle keywords) {
  std::string text = function.name + "(): incompatible function arguments.\nIt takes:";
  for (const overload& each : function.overloads)
    text += "\n    " + signature_of(function.name, each);
  list types;
  for (handle value : arguments) types.append(value.get_type().attr("__name__"));
  for (const auto& [name, value] : keywords ? dict(borrow(keywords)) : dict()) {
    types.append(str("{}={}").format(name, value.get_type().attr("__name__")));
  }
  throw type_error(
      kernel_wheels::str(text, "\nCalled with: (", str(", ").attr("join")(types), ")"));
}

void apply_keep_alive(const invocation& call, handle result) {
  const auto at = [&](size_t position) {
    if (position == 0) return result;
    return position <= call.called.parameters.size() ? call.arguments[position - 1] : handle();
  };
  for (const auto& [nurse, patient] : call.called.keep_alive) {
    const bool needs_result = nurse == 0 || patient == 0;
    if (needs_result == bool(result)) keep_patient_alive(at(nurse), at(patient));
  }
}

object resolve_and_call(const overload_set& function, handle arguments, handle keywords) {
  if (is_constructor(function.overloads[0])) {
    const handle self = len(arguments) ? PyTuple_GetItem(arguments.ptr(), 0) : Py_None;
    if (!isinstance(self, function.scope)) reject(function, arguments, keywords);
    if (const bound_class* existing = as_instance(self)->type) {
      if (kernel_wheels::python().PyType_IsSubtype(existing->python.ptr(), function.scope.ptr())) {
        return none();  // as pybind11 does, since other objects may point into this one
      }
      throw type_error("a Python class can derive from only one of the bridge's classes");
    }
  }
  kernel_wheels::start_call();
  for (const bool implicit : {false, true}) {
    if (!implicit && function.overloads.size() == 1) continue;
    for (const overload& candidate : function.overloads) {
      kernel_wheels::SmallArray<handle> given(candidate.parameters.size());
      std::pair<object, object> collected;
      if (!match_arguments(candidate, arguments, keywords, given.get(), collected)) continue;
      const handle parent = candidate.parameters.empty() ? handle() : given.get()[0];
      const invocation call{candidate, given.get(), implicit, candidate.how, parent};
      if (object result = candidate.function->call(call)) {
        apply_keep_alive(call, result);
        return result;
      }
    }
  }
  if (function.overloads[0].is_operator) return borrow(Py_NotImplemented);
  reject(function, arguments, keywords);
}

// A function's `__self__` is a module of its own that holds the overloads. Python pickles a
// built-in function by name only if that is a module.
overload_set* overloads_in(PyObject* self) {
  PyObject* held = PyDict_GetItem(PyModule_GetDict(self), overloads_key);
  return held ? static_cast<overload_set*>(PyCapsule_GetPointer(held, kOverloads)) : nullptr;
}

void* call_function(void* self, void* arguments, void* keywords) {
  return result_or_error([&] {
    const overload_set* function = overloads_in(static_cast<PyObject*>(self));
    if (!function) pybind11_fail("the function was called while Python deletes it");
    return resolve_and_call(*function, static_cast<PyObject*>(arguments),
                            static_cast<PyObject*>(keywords));
  });
}

object new_function(handle scope, const char* name) {
  if (!overloads_key) overloads_key = str(kOverloads).release().ptr();
  auto* made = new overload_set{name, "", scope, {}, {nullptr, call_function}};
  const capsule owner(made, kOverloads, +[](void* set) { delete static_cast<overload_set*>(set); });
  made->method.name = made->name.c_str();
  const object self = checked(PyModule_New(kOverloads));
  setattr(self, overloads_key, owner);
  const object module =
      scope ? getattr(scope, type::check_(scope) ? "__module__" : "__name__") : object();
  return checked(static_cast<PyObject*>(
      kernel_wheels::python().PyCFunction_NewEx(&made->method, self.ptr(), module.ptr())));
}

}  // namespace

overload_set* overloads_of(handle function) {
  static const auto builtin_function = kernel_wheels::Python::find<void>("PyCFunction_Type");
  if (!overloads_key || function.get_type().ptr() != builtin_function) return nullptr;
  const object self = function.attr("__self__");
  return module_::check_(self) ? overloads_in(self.ptr()) : nullptr;
}

object add_overload(handle scope, const char* name, overload added) {
  const bool is_in_class = type::check_(scope), is_method = added.is_method;
  const object contents = scope ? object(scope.attr("__dict__")) : dict();
  object function = contents.contains(name) ? getattr(scope, name) : none();
  overload_set* set = overloads_of(function);
  if (!set || !set->scope.is(scope)) {
    set = overloads_of(function = new_function(scope, name));
    if (scope) setattr(scope, name, is_in_class && is_method ? as_method(function) : function);
    // As in a Python class, objects that compare equal must not keep their default hashes.
    if (is_in_class && set->name == "__eq__" && !contents.contains("__hash__")) {
      setattr(scope, "__hash__", none());
    }
  } else if (set->overloads[0].is_method != is_method) {
    kernel_wheels::fail(name, " is bound both as a method and as a static method");
  }
  set->doc += (set->doc.empty() ? "" : "\n") + signature_of(name, added) + "\n";
  set->doc += added.doc.empty() ? "" : "\n" + added.doc + "\n";
  set->method.doc = set->doc.c_str();
  set->overloads.push_back(std::move(added));
  return function;
}

bool invocation::is_implicit(size_t position) const {
  return implicit && called.parameters[position].converts;
}

void invocation::arguments_loaded() const { apply_keep_alive(*this, {}); }

definition::definition(callable* owned, std::initializer_list<const std::type_info*> parameters,
                       const std::type_info& result, bool is_method)
    : overload_(new overload) {
  overload& made = *overload_;
  made.function.reset(owned);
  made.result = &result;
  made.is_method = is_method;
  made.next_named = is_method;
  for (const std::type_info* type : parameters) made.parameters.push_back({type});
  if (is_method && !made.parameters.empty()) made.parameters[0].accepts_none = false;
  for (const auto& parameter : made.parameters) {
    if (has_type<args>(parameter) || has_type<kwargs>(parameter)) break;
    ++made.positional;
  }
}

definition::~definition() { delete overload_; }

void definition::add(const char* doc) { overload_->doc = doc ? doc : ""; }

void definition::add(const arg& named, object default_value) {
  std::vector<overload::parameter>& parameters = overload_->parameters;
  size_t& next = overload_->next_named;
  if (next < parameters.size() && has_type<args>(parameters[next])) ++next;
  if (next >= parameters.size()) {
    kernel_wheels::fail("py::arg(\"", named.name, "\") is one more than the function's parameters");
  }
  overload::parameter& parameter = parameters[next++];
  if (*named.name) parameter.name = str(named.name);
  parameter.default_value = std::move(default_value);
  parameter.converts = named.converts;
  parameter.accepts_none = named.accepts_none;
}

void definition::add(kw_only) {
  overload_->positional = std::min(overload_->positional, overload_->next_named);
}

void definition::add(pos_only) { overload_->positional_only = overload_->next_named; }

void definition::add(is_operator) { overload_->is_operator = true; }

void definition::add(policy how) { overload_->how = how; }

void definition::add_keep_alive(size_t nurse, size_t patient) {
  overload_->keep_alive.emplace_back(nurse, patient);
}

object definition::finish(handle scope, const char* name) {
  return add_overload(scope, name, std::move(*overload_));
}

}  // namespace detail
KW_END
