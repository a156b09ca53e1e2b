#include <cutlass/tile.h>

#include "tiles.h"

template <int Heads>
long tiles(long tokens) {
  const long rows = tokens * Heads;
  return rows / cutlass::kTileRows;
}
