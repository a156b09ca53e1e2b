// The Python objects that hold C++ objects: who owns each, and how long it lives.
#include "internal.h"

KW_BEGIN(pybind11)
namespace detail {
namespace {

handle base_type;

// By address, so that C++ can return an object and Python gets the one that it already has.
auto& live_instances() {
  static auto& all = *new std::unordered_multimap<const void*, PyObject*>;
  return all;
}

PyObject* new_instance(PyObject* type, PyObject*, PyObject*) {
  return result_or_error([&] {
    object made = allocate(type);
    new (&extra_of<instance>(made)) instance;
    return made;
  });
}

int refuse_init(PyObject* self, PyObject*, PyObject*) {
  PyErr_Format(PyExc_TypeError, "%R has no constructor", handle(self).get_type().ptr());
  return -1;
}

void delete_instance(PyObject* self) {
  static const auto untrack = kernel_wheels::Python::find<void(void*)>("PyObject_GC_UnTrack");
  static const auto clear_weak_references =
      kernel_wheels::Python::find<void(PyObject*)>("PyObject_ClearWeakRefs");
  const handle type = handle(self).get_type();
  // The destructor may run Python, and so the garbage collector, which must not find this object.
  if (slot_of<void>(type, type_slot::traverse)) untrack(self);
  instance& dying = extra_of<instance>(self);
  for (auto [entry, end] = live_instances().equal_range(dying.value); entry != end; ++entry) {
    if (entry->second != self) continue;
    live_instances().erase(entry);
    break;
  }
  {
    const kept_error error;
    if (dying.weak_references) clear_weak_references(self);
    dying.owner.reset();  // before its patients, which it may still use
    dying.~instance();
  }
  slot_of<void(void*)>(type, type_slot::free)(self);
  type.dec_ref();
}

void attach(handle self, const bound_class& type, void* value, holder owner) {
  instance& empty = extra_of<instance>(self);
  empty.type = &type;
  empty.value = value;
  empty.owner = std::move(owner);
  live_instances().emplace(value, self.ptr());
}

object wrap(const bound_class& type, void* value, holder owner) {
  object made = checked(new_instance(type.python.ptr(), nullptr, nullptr));
  attach(made, type, value, std::move(owner));
  return made;
}

handle find_live(const bound_class& type, const void* value) {
  for (auto [entry, end] = live_instances().equal_range(value); entry != end; ++entry) {
    if (extra_of<instance>(entry->second).type == &type) return entry->second;
  }
  return {};
}

// Null if `wanted` is not the class or one of its bases.
void* upcast(const bound_class& type, void* value, const std::type_info& wanted) {
  if (*type.definition.type == wanted) return value;
  for (const auto& base : type.definition.bases) {
    if (void* found = upcast(*find_class(*base.type), base.upcast(value), wanted)) return found;
  }
  return nullptr;
}

const bound_class& required_class(const std::type_info& type) {
  if (const bound_class* found = find_class(type)) return *found;
  set_error(PyExc_TypeError,
            ("no py::class_ or py::enum_ in this module binds " + name_of(type)).c_str());
  throw error_already_set();
}

std::pair<const bound_class&, void*> most_derived(typed_pointer source) {
  if (const bound_class* whole = source.whole_type ? find_class(*source.whole_type) : nullptr) {
    return {*whole, source.whole_value};
  }
  return {required_class(*source.type), source.value};
}

}  // namespace

handle instance_base() {
  if (base_type) return base_type;
  constexpr int kSize = 19, kReadOnly = 1;  // Py_T_PYSSIZET and Py_READONLY
  static struct {                           // a PyMemberDef
    const char* name;
    int type;
    ssize_t offset;
    int flags;
    const char* doc;
  } members[2];
  members[0] = {"__weaklistoffset__", kSize, static_cast<ssize_t>(header_size()), kReadOnly,
                nullptr};
  return base_type = new_type("kernel_wheels.BoundObject", {}, sizeof(instance),
                              {{type_slot::new_, new_instance},
                               {type_slot::init, refuse_init},
                               {type_slot::dealloc, delete_instance},
                               {type_slot::members, +members}});
}

instance* as_instance(handle value) {
  const bool is_bound = base_type && kernel_wheels::is_instance(value.ptr(), base_type.ptr());
  return is_bound ? &extra_of<instance>(value) : nullptr;
}

bool loaded_instance::load(handle source, const std::type_info& type, bool implicit) {
  if (!source) return false;
  if (source.is_none()) return implicit;
  if (const detail::instance* found = as_instance(source); found && found->type) {
    if ((value = upcast(*found->type, found->value, type))) return bool(instance = borrow(source));
  }
  // The constructor's own argument may need this conversion again.
  static thread_local bool is_converting = false;
  const bound_class* wanted = implicit && !is_converting ? find_class(type) : nullptr;
  if (!wanted) return false;
  const kernel_wheels::ScopedValue converting(is_converting, true);
  for (const auto matches : wanted->implicit_sources) {
    if (!matches(source)) continue;
    const object made = from_ref(kernel_wheels::Ref::or_empty(
        PyObject_CallFunctionObjArgs(wanted->python.ptr(), source.ptr(), nullptr)));
    if (made) return load(made, type, false);
  }
  return false;
}

const holder& loaded_instance::owner() const {
  const detail::instance& found = extra_of<detail::instance>(instance);
  if (found.owner) return found.owner;
  throw cast_error("this " + name_of(*found.type->definition.type) +
                   " is only a reference, so it cannot become a std::shared_ptr");
}

handle cast_instance(typed_pointer source, policy how, handle parent,
                     void* (*duplicate)(void*, bool)) {
  if (!source.value) return none().release();
  const auto [type, value] = most_derived(source);
  if (const handle known = find_live(type, value)) return known.inc_ref();
  if (how == policy::copy || how == policy::move) {
    const bound_class& declared = required_class(*source.type);
    void* copy = duplicate(source.value, how == policy::move);
    if (!copy) {
      throw cast_error(name_of(*source.type) +
                       " cannot be copied; return it with return_value_policy::reference");
    }
    return wrap(declared, copy, declared.definition.adopt(copy, true)).release();
  }
  object made = wrap(type, value, type.definition.adopt(value, how == policy::take_ownership));
  if (how == policy::reference_internal) keep_patient_alive(made, parent);
  return made.release();
}

handle cast_holder(typed_pointer source, const holder& owner) {
  if (!source.value) return none().release();
  const auto [type, value] = most_derived(source);
  const handle known = find_live(type, value);
  if (!known) return wrap(type, value, owner).release();
  // Python had only a reference, which would dangle if `owner` were the last.
  if (holder& own = extra_of<instance>(known).owner; !own) own = owner;
  return known.inc_ref();
}

holder known_owner(const void*) { return nullptr; }

handle type_caster<initialized>::cast(const initialized& made, policy, handle) {
  if (!made.value) throw type_error("the factory of py::init returned a null pointer");
  const bound_class& type = required_class(*made.type);
  attach(made.self.instance, type, made.value,
         made.owner ? made.owner : type.definition.adopt(made.value, true));
  return none().release();
}

void keep_patient_alive(handle nurse, handle patient) {
  if (!nurse || !patient) pybind11_fail("py::keep_alive names an argument that does not exist");
  if (nurse.is_none() || patient.is_none()) return;
  if (instance* bound = as_instance(nurse)) return bound->patients.push_back(borrow(patient));
  // The weak reference holds its callback, which holds the patient, until it frees itself.
  const cpp_function on_death([held = borrow(patient)](handle reference) { reference.dec_ref(); });
  imported("weakref", "ref")(nurse, on_death).release();
}

}  // namespace detail
KW_END
