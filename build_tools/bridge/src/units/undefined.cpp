// What the linker found undefined and the build can supply. Empty until a link has failed.
#include "../absent.cpp"
#include "../aten/on_demand.cpp"
