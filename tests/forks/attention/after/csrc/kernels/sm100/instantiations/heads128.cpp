#include "sm100/tiles.inl"

template long tiles<128>(long);
