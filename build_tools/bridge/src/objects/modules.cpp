// The fork's module and its submodules, as real Python modules.
//
// While the PYBIND11_MODULE block runs, every function is a Python callable, so that the block can
// read and call it. Afterwards, each name whose overloads all fit a schema becomes an operator, and
// the loader puts it in the callable's place.
#include "internal.h"

KW_BEGIN(pybind11)
namespace detail {
namespace {

using kernel_wheels::Module;
using kernel_wheels::Operator;

struct open_module {
  handle root;
  dict before;        // what the loader had put there
  dict plain_values;  // by name: the object and its JSON
};
open_module* opened = nullptr;

struct operator_function final : definition::callable {
  explicit operator_function(Operator op) : op(std::move(op)) {}

  object call(const invocation& call) override {
    if (stand_in_maker) return stand_in_maker("the result of " + op.name + "()");
    return rethrowing([&] {
      return reinterpret_steal<object>(call_with_objects(op, call.arguments, call.implicit));
    });
  }

  Operator op;
};

object from_json(const std::string& json) {
  const object value = imported("json", "loads")(json);
  if (!dict::check_(value)) return value;
  return pybind11::cast(static_cast<c10::ScalarType>(int{int_(value["dtype"])}));
}

void add_operator(PyObject* scope, Operator op) {
  overload made;
  made.doc = op.doc;
  for (const kernel_wheels::Argument& argument : op.arguments) {
    made.parameters.push_back(
        {nullptr, argument.name.empty() ? object() : str(argument.name),
         argument.default_json.empty() ? object() : from_json(argument.default_json)});
    made.positional += !argument.keyword_only;
    made.positional_only += argument.positional_only;
  }
  auto function = std::make_unique<operator_function>(std::move(op));
  made.op = &function->op;
  made.function = std::move(function);
  const std::string name = made.op->name;
  add_overload(scope, name.c_str(), std::move(made));
}

void add_attribute(PyObject* scope, const char* name, const std::string& json) {
  const object value = from_json(json);
  setattr(scope, name, value);
  if (opened && opened->root.is(scope)) opened->plain_values[name] = make_tuple(value, str(json));
}

// Whether it is a function that `scope` has under its own name, and that can be an operator.
bool is_operator_in(handle scope, const overload_set& function) {
  const auto fits = [](const overload& each) { return each.op != nullptr; };
  return function.scope.is(scope) &&
         overloads_of(getattr(scope, function.name.c_str(), none())) == &function &&
         std::all_of(function.overloads.begin(), function.overloads.end(), fits);
}

const char* kind_of(handle value) {
  if (const overload_set* function = overloads_of(value)) {
    const bool is_alias =
        module_::check_(function->scope) && is_operator_in(function->scope, *function);
    return is_alias ? "alias" : "function";
  }
  if (!type::check_(value)) return "value";
  const auto derives_from = [&](handle base) {
    return kernel_wheels::python().PyType_IsSubtype(value.ptr(), base.ptr());
  };
  // A class from another module is only a placeholder in the build.
  const std::string home = str(value.attr("__module__")), root = str(opened->root.attr("__name__"));
  if ((home + ".").rfind(root + ".", 0) != 0) return "value";
  if (derives_from(PyExc_BaseException)) return "exception";
  if (!derives_from(instance_base())) return "value";
  return hasattr(value, "__entries") ? "enum" : "class";
}

void list_contents(handle scope, const std::string& prefix, const dict& before, Module& contents) {
  const std::string own_name = str(scope.attr("__name__"));
  for (const auto& [key, value] : dict(scope.attr("__dict__").attr("copy")())) {
    const std::string name = str(key), path = prefix + name;
    const handle plain =
        prefix.empty() ? PyDict_GetItem(opened->plain_values.ptr(), key.ptr()) : nullptr;
    const overload_set* function = overloads_of(value);
    if (plain && value.is(plain[0])) {
      contents.attributes.emplace_back(name, str(plain[1]));
    } else if (value.is(PyDict_GetItem(before.ptr(), key.ptr())) ||
               (before.contains(key) && name.rfind("__", 0) == 0)) {
      continue;
    } else if (function && function->name == name && is_operator_in(scope, *function)) {
      for (const overload& each : function->overloads) {
        contents.operators.emplace_back(*each.op).name = path;
      }
    } else if (module_::check_(value) && value.attr("__name__").equal(str(own_name + "." + name))) {
      contents.python_objects.push_back({path, "submodule"});
      list_contents(value, path + ".", checked(PyModule_New("")).attr("__dict__"), contents);
    } else {
      contents.python_objects.push_back({path, kind_of(value)});
    }
  }
}

PyObject* open(const char* name, PyObject* stand_in) {
  if (c_api::missing_symbol) {
    kernel_wheels::fail("the Python C API symbol ", c_api::missing_symbol,
                        " was not found in this process");
  }
  stand_in_maker = handle(stand_in).inc_ref();
  const handle root = checked(handle(PyImport_AddModule(name)).inc_ref().ptr()).release();
  opened = new open_module{root, root.attr("__dict__").attr("copy")(), {}};
  return root.ptr();
}

void close(Module& contents) {
  check_expected_classes();
  list_contents(opened->root, "", opened->before, contents);
  delete std::exchange(opened, nullptr);
}

__attribute__((constructor(101))) void announce_layer() {
  static constexpr kernel_wheels::ObjectLayer layer{open, close, add_operator, add_attribute,
                                                    raise_exception};
  kernel_wheels::object_layer = &layer;
}

}  // namespace
}  // namespace detail

module_ module_::def_submodule(const char* name, const char* doc) {
  const std::string full_name = kernel_wheels::str(str(attr("__name__")), ".", name);
  const module_ made =
      detail::checked(handle(PyImport_AddModule(full_name.c_str())).inc_ref().ptr());
  if (doc) setattr(made, "__doc__", str(doc));
  setattr(*this, name, made);
  return made;
}

void module_::add_object(const char* name, handle value, bool overwrite) {
  if (!overwrite && hasattr(*this, name)) kernel_wheels::fail("the module already has ", name);
  setattr(*this, name, value);
}

module_ module_::import(const char* name) {
  PyObject* found = PyImport_ImportModule(name);
  if (!found && detail::stand_in_maker && PyErr_ExceptionMatches(PyExc_ImportError)) {
    PyErr_Clear();
    found = detail::stand_in_maker(name).release().ptr();
  }
  return reinterpret_steal<module_>(detail::checked(found).release());
}

KW_END
