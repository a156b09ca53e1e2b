// The file that stands where a fork's own extension would, for code that loads it by its path.
// Whether Python imports it or ctypes opens it, it hands over to runtime/_module_file.py.
// It finds CPython's stable ABI in the running process, so one file serves every Python.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KW_PYTHON(Result, name, ...) \
  reinterpret_cast<Result (*)(__VA_ARGS__)>(dlsym(RTLD_DEFAULT, #name))
#define KW_JOINED(first, second) first##second
#define KW_INIT(name) KW_JOINED(PyInit_, name)
#define KW_QUOTED(name) #name
#define KW_TEXT(name) KW_QUOTED(name)

namespace {

using Object = void*;

// Owns a reference. After a failure it is null, and so is everything made from it.
class Ref {
 public:
  explicit Ref(Object object) : object_(object) {}
  Ref(const Ref&) = delete;
  ~Ref() {
    KW_PYTHON(void, Py_DecRef, Object)
    (object_);
  }
  operator Object() const { return object_; }
  Object get() const { return object_; }

  Object release() {
    Object object = object_;
    object_ = nullptr;
    return object;
  }

  Ref attribute(const char* name) const {
    auto get = KW_PYTHON(Object, PyObject_GetAttrString, Object, const char*);
    return Ref(object_ ? get(object_, name) : nullptr);
  }

  template <typename... Arguments>
  Ref call(const char* name, const char* format, Arguments... arguments) const {
    auto call = KW_PYTHON(Object, PyObject_CallMethod, Object, const char*, const char*, ...);
    bool is_ready = object_ && !KW_PYTHON(Object, PyErr_Occurred)
    ();
    return Ref(is_ready ? call(object_, name, format, arguments...) : nullptr);
  }

 private:
  Object object_;
};

// Unlike an import, this runs no Python code.
Ref loaded_module(const char* name) {
  Object modules = KW_PYTHON(Object, PySys_GetObject, const char*)
  ("modules");
  return Ref(KW_PYTHON(Object, PyMapping_GetItemString, Object, const char*)(modules, name));
}

// Calls a function of _module_file.py, which lies in the module's folder.
Ref hand_over(const char* function, Object argument) {
  Dl_info own{};
  dladdr(reinterpret_cast<void*>(&hand_over), &own);
  const char* slash = strrchr(own.dli_fname, '/');
  const char* file = slash ? slash + 1 : own.dli_fname;
  const char* folder = strcmp(file, "__init__.so") ? KW_TEXT(KW_NAME) "/" : "";
  char path[8192];
  snprintf(path, sizeof path, "%.*s%s_module_file.py", static_cast<int>(file - own.dli_fname),
           own.dli_fname, folder);
  Ref text(KW_PYTHON(Object, PyUnicode_DecodeFSDefault, const char*)(path));
  Ref util(text ? KW_PYTHON(Object, PyImport_ImportModule, const char*)("importlib.util")
                : nullptr);
  Ref spec = util.call("spec_from_file_location", "sO", "_module_file", text.get());
  Ref module = util.call("module_from_spec", "(O)", spec.get());
  if (module) spec.attribute("loader").call("exec_module", "(O)", module.get());
  return module.call(function, "sO", KW_MODULE, argument);
}

struct Method {
  const char* name;
  Object (*function)(Object, Object);
  int flags;
  const char* doc;
};

// The setter of `CDLL._handle`, which ctypes assigns as soon as dlopen has returned.
Object after_opening(Object, Object arguments) {
  if (Object result = hand_over("register", arguments).release()) return result;
  // Unloaded once this function has returned, so that the next attempt checks again.
  Object number = KW_PYTHON(Object, PyTuple_GetItem, Object, long)
  (arguments, 1);
  void* handle = KW_PYTHON(void*, PyLong_AsVoidPtr, Object)
  (number);
  KW_PYTHON(int, Py_AddPendingCall, int (*)(void*), void*)
  (dlclose, handle);
  return nullptr;
}

// Loading the operators right here could deadlock: an import gives the GIL to other threads, and
// this one holds the dynamic loader's lock. Nor could it raise. So it waits for `after_opening`.
void wait_for_ctypes() {
  Object frame = KW_PYTHON(Object, PyEval_GetFrame)
  ();
  KW_PYTHON(void, Py_IncRef, Object)
  (frame);
  Ref opener = Ref(frame).attribute("f_locals").call("get", "s", "self");
  if (!opener) return;
  Ref builtins = loaded_module("builtins"), type = opener.attribute("__class__");
  Ref expected = loaded_module("ctypes").attribute("CDLL");
  if (!expected || KW_PYTHON(int, PyObject_IsInstance, Object, Object)(opener, expected) != 1) {
    return;
  }
  // On the heap, since Python may still read it after this file is unloaded.
  auto* method = static_cast<Method*>(malloc(sizeof(Method)));
  if (!method) return;
  *method = {strdup("after_opening"), after_opening, /* METH_VARARGS */ 1, nullptr};
  Ref setter(KW_PYTHON(Object, PyCFunction_NewEx, Method*, Object, Object)(method, 0, 0));
  Ref handle = builtins.call("property", "zO", nullptr, setter.get());
  Ref waiting = builtins.call("type", "s(O){sO}", "CDLL", type.get(), "_handle", handle.get());
  builtins.call("setattr", "OsO", opener.get(), "__class__", waiting.get());
}

__attribute__((constructor)) void on_load() {
  auto is_running = KW_PYTHON(int, Py_IsInitialized);
  if (!is_running || !is_running()) return;
  int state = KW_PYTHON(int, PyGILState_Ensure)
  ();
  wait_for_ctypes();
  KW_PYTHON(void, PyErr_Clear)
  ();
  KW_PYTHON(void, PyGILState_Release, int)
  (state);
}

int fill_module(Object module) { return hand_over("fill", module) ? 0 : -1; }

struct Slot {
  int id;
  void* value;
};

// PyModuleDef after its object header, which is longer in a Python without the GIL.
struct Definition {
  void* base[3];
  const char *name, *doc;
  long size;
  void* methods;
  Slot* slots;
  void* collector[3];
};

long as_number(Object object) {
  return object ? KW_PYTHON(long, PyLong_AsLong, Object)
  (object) : -1;
}

}  // namespace

extern "C" __attribute__((visibility("default"))) Object KW_INIT(KW_NAME)() {
  constexpr int kExecute = 2, kGil = 4;
  static Slot slots[3] = {{kExecute, reinterpret_cast<void*>(fill_module)}};
  alignas(16) static char storage[64 + sizeof(Definition)];
  static bool is_filled = false;
  if (!is_filled) {
    Ref object = loaded_module("builtins").attribute("object");
    long header = as_number(object.attribute("__basicsize__"));
    if (header < 0 || header > 64) return nullptr;
    if (as_number(loaded_module("sys").attribute("hexversion")) >= 0x030d0000) {
      slots[1] = {kGil, /* Py_MOD_GIL_NOT_USED, as for the package */ reinterpret_cast<void*>(1)};
    }
    // Starts as a static object of this Python does. PyModuleDef_Init then sets the type.
    memcpy(storage, dlsym(RTLD_DEFAULT, "_Py_EllipsisObject"), header);
    Definition definition{{}, KW_MODULE, nullptr, 0, nullptr, slots, {}};
    memcpy(storage + header, &definition, sizeof definition);
    is_filled = true;
  }
  return KW_PYTHON(Object, PyModuleDef_Init, void*)
  (storage);
}
