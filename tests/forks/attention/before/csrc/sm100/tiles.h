#pragma once

// How many tiles the kernel for that many heads takes.
template <int Heads>
long tiles(long tokens);
