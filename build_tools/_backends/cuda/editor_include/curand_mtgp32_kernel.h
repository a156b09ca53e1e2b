// clang includes this in every CUDA unit, but a toolchain has cuRAND only if the recipe asks for it.
