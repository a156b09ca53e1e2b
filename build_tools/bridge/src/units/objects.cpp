// Python objects, for both ABIs. The build compiles this only if a library needs one of its
// symbols.
#include "../objects/buffers.cpp"
#include "../objects/builtins.cpp"
#include "../objects/c_api.cpp"
#include "../objects/casts.cpp"
#include "../objects/classes.cpp"
#include "../objects/enums.cpp"
#include "../objects/exceptions.cpp"
#include "../objects/functions.cpp"
#include "../objects/instances.cpp"
#include "../objects/modules.cpp"
#include "../objects/object.cpp"
