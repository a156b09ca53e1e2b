#include "sm100/tiles.inl"

template long tiles<64>(long);
