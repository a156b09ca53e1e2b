// The Python classes that py::class_ makes, with their methods and properties.
#include <typeindex>

#include "internal.h"

KW_BEGIN(pybind11)
namespace detail {
namespace {

handle metaclass_type, method_type, static_property_type, iterator_type;

auto& classes() {
  static auto& all = *new std::unordered_map<std::type_index, bound_class>;
  return all;
}

auto& expected_classes() {
  static auto& all = *new std::vector<const std::type_info*>;
  return all;
}

// A method has only `get`.
struct descriptor {
  handle get, set;
};

object new_descriptor(handle type, handle get, handle set) {
  object made = allocate(type);
  extra_of<descriptor>(made) = {get.inc_ref(), set.inc_ref()};
  return made;
}

PyObject* bind_method(PyObject* self, PyObject* owner, PyObject*) {
  static PyObject* bound_method = nullptr;
  return result_or_error([&] {
    const handle function = extra_of<descriptor>(self).get;
    if (!owner || owner == Py_None) return borrow(function);
    if (!bound_method) bound_method = imported("types", "MethodType").release().ptr();
    return checked(PyObject_CallFunctionObjArgs(bound_method, function.ptr(), owner, nullptr));
  });
}

PyObject* get_static(PyObject* self, PyObject* owner, PyObject* type) {
  return PyObject_CallFunctionObjArgs(extra_of<descriptor>(self).get.ptr(),
                                      type ? type : handle(owner).get_type().ptr(), nullptr);
}

int set_static(PyObject* self, PyObject* owner, PyObject* value) {
  const handle set = extra_of<descriptor>(self).set;
  if (!value || set.is_none()) {
    set_error(PyExc_AttributeError, "this static property is read-only");
    return -1;
  }
  PyObject* type = type::check_(owner) ? owner : handle(owner).get_type().ptr();
  const auto result =
      reinterpret_steal<object>(PyObject_CallFunctionObjArgs(set.ptr(), type, value, nullptr));
  return result ? 0 : -1;
}

bool is_static_property(handle value) {
  return value && static_property_type && value.get_type().is(static_property_type);
}

template <typename F>
F* slot_of_type(int number) {
  return slot_of<F>(metaclass_type.get_type(), number);
}

// Assigning to a class would replace its static property, and not call the setter.
int set_on_class(PyObject* type, PyObject* name, PyObject* value) {
  const auto found = reinterpret_steal<object>(result_or_error([&]() -> object {
    for (handle base : handle(type).attr("__mro__")) {
      const object contents = base.attr("__dict__");
      if (contents.contains(handle(name))) return contents[handle(name)];
    }
    return none();
  }));
  if (!found) return -1;
  if (is_static_property(found) && value && !is_static_property(value)) {
    return set_static(found.ptr(), type, value);
  }
  return slot_of_type<int(PyObject*, PyObject*, PyObject*)>(type_slot::setattro)(type, name, value);
}

// A Python subclass whose `__init__` skips that of its base would have no C++ object.
PyObject* construct(PyObject* type, PyObject* arguments, PyObject* keywords) {
  const auto call = slot_of_type<PyObject*(PyObject*, PyObject*, PyObject*)>(type_slot::call);
  auto made = reinterpret_steal<object>(call(type, arguments, keywords));
  if (const instance* bound = made ? as_instance(made) : nullptr; bound && !bound->type) {
    return PyErr_Format(PyExc_TypeError, "the __init__ of %R must call that of its base", type);
  }
  return made.release().ptr();
}

handle metaclass() {
  if (metaclass_type) return metaclass_type;
  return metaclass_type =
             new_type("kernel_wheels.BoundClass", builtin_named("type"), 0,
                      {{type_slot::call, construct}, {type_slot::setattro, set_on_class}});
}

}  // namespace

bound_class* find_class(const std::type_info& type) {
  const auto found = classes().find(type);
  return found == classes().end() ? nullptr : &found->second;
}

handle class_of(const std::type_info& type) {
  const bound_class* found = find_class(type);
  return found ? found->python : handle();
}

bool expect_bound(const std::type_info& type) {
  expected_classes().push_back(&type);
  return true;
}

// As with pybind11, a fork's own class may stay unbound: only a call that needs it fails.
void check_expected_classes() {
  for (const std::type_info* type : expected_classes()) {
    const std::string name = name_of(*type), outer = name.substr(0, name.find("::"));
    for (const char* library : {"std", "at", "c10", "caffe2", "torch"}) {
      if (outer != library || find_class(*type)) continue;
      kernel_wheels::fail("the bridge cannot convert ", name, " to or from Python");
    }
  }
}

object new_class(handle metaclass, handle scope, const char* name, tuple bases, dict contents) {
  if (hasattr(scope, "__dict__") && scope.attr("__dict__").contains(name)) {
    kernel_wheels::fail("cannot define the class ", name, ": the name is already in use");
  }
  const bool is_nested = type::check_(scope);
  contents["__module__"] = scope.attr(is_nested ? "__module__" : "__name__");
  if (is_nested)
    contents["__qualname__"] = kernel_wheels::str(str(scope.attr("__qualname__")), ".", name);
  object made = metaclass(name, bases, contents);
  setattr(scope, name, made);
  return made;
}

void class_definition::add_base(base added) {
  if (!find_class(*added.type)) {
    kernel_wheels::fail("the py::class_ of ", name_of(*type), " comes before that of its base, ",
                        name_of(*added.type));
  }
  bases.push_back(added);
}

object class_definition::finish(handle scope, const char* name) const {
  if (find_class(*type)) kernel_wheels::fail(name_of(*type), " is bound twice");
  list parents;
  for (const base& parent : bases) parents.append(class_of(*parent.type));
  if (bases.empty()) parents.append(instance_base());
  dict contents;
  contents["__doc__"] = doc;
  if (!has_dict) contents["__slots__"] = tuple();
  // A base's constructor would make an object of the wrong C++ class.
  contents["__init__"] = instance_base().attr("__init__");
  if (!allows_subclasses) {
    contents["__init_subclass__"] = cpp_function([name = std::string(name)](args, kwargs) {
      throw type_error("type '" + name + "' is not an acceptable base type");
    });
  }
  object made = new_class(metaclass(), scope, name, parents, contents);
  classes().emplace(*type, bound_class{*this, made.inc_ref()});
  return made;
}

object as_method(handle function) {
  if (!method_type) {
    method_type = new_type("kernel_wheels.Method", {}, sizeof(descriptor),
                           {{type_slot::descr_get, bind_method}});
  }
  return new_descriptor(method_type, function, {});
}

void add_property(handle type, const char* name, handle getter, handle setter, bool is_static) {
  if (!is_static) {
    const overload_set* bound = overloads_of(getter);
    const str doc(bound ? bound->overloads[0].doc : "");
    return setattr(type, name, builtin_named("property")(getter, setter, none(), doc));
  }
  if (!static_property_type) {
    static_property_type =
        new_type("kernel_wheels.StaticProperty", {}, sizeof(descriptor),
                 {{type_slot::descr_get, get_static}, {type_slot::descr_set, set_static}});
  }
  setattr(type, name, new_descriptor(static_property_type, getter, setter));
}

void add_implicit_conversion(const std::type_info& to, bool (*matches)(handle)) {
  bound_class* found = find_class(to);
  if (!found)
    kernel_wheels::fail("py::implicitly_convertible needs a py::class_ for ", name_of(to));
  found->implicit_sources.push_back(matches);
}

// It is a bound object with no C++ object, so that it can keep its container alive.
object iterator_from(object next) {
  if (!iterator_type) {
    iterator_type =
        builtin_named("type")("iterator", make_tuple(instance_base()), dict()).release();
    define(iterator_type, "__iter__", true, [](handle self) { return self; });
    define(iterator_type, "__next__", true, [](handle self) { return self.attr("_next")(self); });
  }
  object made = iterator_type.attr("__new__")(iterator_type);
  made.attr("_next") = next;
  return made;
}

}  // namespace detail
KW_END
